import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { resolveLaunches } from "../../src/config/launch.ts";
import { loadConfig } from "../../src/config/load.ts";
import { Redactor } from "../../src/model/secrets.ts";
import { Policy } from "../../src/policy/policy.ts";

export const VALID = `version: 1
name: helpdesk
servers:
  shop:
    command: node
    args: [shop.js, 8080]
    env: { SHOP_KEY: "\${SHOP_KEY}", DEBUG: true }
    tools:
      get_order: { effect: read }
      refund: { effect: irreversible, spend: { arg: amount, currency: USD } }
  mail:
    url: https://mail.example.com/mcp
    headers: { Authorization: "Bearer \${MAIL_TOKEN}" }
    tools:
      send: { effect: irreversible, recipients: [to, cc] }
roles:
  support: [shop.*, mail.send]
  finance: []
users:
  ann: { roles: [support], tenant: acme }
budgets:
  desk:
    spend: { USD: { run: 200, day: 2000 } }
    messages: { run: 2, hour: 50 }
    writes: { run: 5 }
    destinations: { mail.example.com: { minute: 60 } }
agents:
  refunds:
    budget: desk
    inputs: { order: string, email: string, most: number }
    start: research
    steps:
      research:
        ttl: 5m
        allow:
          shop.get_order:
            args: { order_id: $input.order }
            fields: [id, status]
            calls: 10
        next: [settle]
      settle:
        allow:
          shop.refund:
            args: { amount: { max: 200 } }
            approval: { by: [finance] }
          mail.send:
            args: { to: $input.email, cc: { domain: example.com, optional: true } }
            approval: none
`;

const text = { type: "string" };
export const object = (properties, rest) => ({ type: "object", properties, ...rest });

const PINS = {
  "shop.get_order": {
    inputSchema: object({ order_id: text, view: { ...text, enum: ["short", "full"] } }),
    outputSchema: object({ id: text, status: text, card: text }),
  },
  "shop.refund": { inputSchema: object({ amount: { type: "number" } }) },
  "mail.send": { inputSchema: object({ to: text, cc: text, bcc: text }) },
};

const root = realpathSync.native(mkdtempSync(join(tmpdir(), "remit-config-")));
afterAll(() => rmSync(root, { recursive: true }));

export function folderWith(files) {
  const folder = mkdtempSync(join(root, "case-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Everything that a start does with the files, short of reaching a server. */
export function loadPolicy(yaml, { files, pins = PINS, variables, redactor = new Redactor() } = {}) {
  const config = loadConfig(join(folderWith({ "remit.yaml": yaml, ...files }), "remit.yaml"));
  const secrets = { SHOP_KEY: "shop-secret", MAIL_TOKEN: "mail-secret", ...variables };
  return new Policy(config, resolveLaunches(config, secrets, redactor), new Map(Object.entries(pins)));
}

export function problemsOf(yaml, options) {
  try {
    loadPolicy(yaml, options);
    return [];
  } catch (error) {
    if (!error.problems) throw error;
    return error.problems;
  }
}
