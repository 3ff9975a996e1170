/** A real deployment of the example shop in a temporary folder, and the parties that use it. */

import { randomBytes } from "node:crypto";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { listen } from "../../api/server.ts";
import { openTransport } from "../../api/transport.ts";
import { currentKey, enrol, Signatory } from "../../broker/approvals/approver-keys.ts";
import { signDecision } from "../../broker/approvals/artifact.ts";
import { submitSignature } from "../../broker/approvals/decide.ts";
import type { IssuedGrant } from "../../broker/broker.ts";
import type { Principal } from "../../broker/tokens.ts";
import type { Deployment } from "../../deployment/deployment.ts";
import { Node } from "../../deployment/node.ts";
import { packageFile } from "../../model/package-file.ts";
import type { Plan } from "../../model/plan.ts";
import { IMPLEMENTATION } from "../../model/protocol.ts";
import { MINUTE_MS } from "../../model/time.ts";

const SHOP = packageFile("examples/shop/");

export const ORCHESTRATOR: Principal = { role: "agent", name: "refunds" };
export const OPERATOR: Principal = { role: "operator", name: "on-call" };

export class Stage {
  /** The agent's MCP client. It holds the current grant's token, and nothing else. */
  agent = new Client(IMPLEMENTATION);
  run = "";
  grantId = "";
  /** The plan that waits for finance. */
  plan = "";

  constructor(
    readonly deployment: Deployment,
    private readonly url: string,
    private readonly folder: string,
  ) {}

  async post<Reply>(caller: Principal, path: string, body: object): Promise<Reply> {
    const credential = await this.deployment.tokens.signCredential(caller, MINUTE_MS);
    const response = await fetch(this.url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${credential}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`POST ${path} got ${response.status}: ${await response.text()}`);
    return (await response.json()) as Reply;
  }

  /** The orchestrator asks for a grant, and hands its token to the agent. */
  async grant(path: string, body: object): Promise<void> {
    const { run, grant, token } = await this.post<IssuedGrant>(ORCHESTRATOR, path, body);
    this.run = run;
    this.grantId = grant;
    await this.agent.close();
    this.agent = new Client(IMPLEMENTATION);
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await this.agent.connect(new StreamableHTTPClientTransport(new URL("/mcp", this.url), { requestInit }));
  }

  /** What `remit approvers add` and then `remit approve` do. */
  async approve({ content, hash }: Plan, user: string): Promise<Plan> {
    const { plans } = this.deployment;
    const passphrase = randomBytes(24).toString("hex");
    await enrol(plans.store.approvers, user, passphrase, OPERATOR.name);
    const signatory = await Signatory.unlock(await currentKey(plans.store.approvers, user), passphrase);
    return submitSignature(plans, content.plan, await signDecision(signatory, hash, { verdict: "approve" }));
  }

  /** The calls that reached the shop or the search engine, by their own account. */
  callsReceived(): string[] {
    return readFileSync(join(this.folder, "calls.log"), "utf8").split("\n").filter(Boolean);
  }
}

export async function withStage<Result>(work: (stage: Stage) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "remit-demo-"));
  const cleanUps: (() => unknown)[] = [() => rmSync(folder, { recursive: true, force: true })];
  try {
    const config = join(folder, "remit.yaml");
    copyFileSync(new URL("remit.yaml", SHOP), config);
    // The servers' code stays in the package, where its imports resolve.
    for (const script of ["shop.mjs", "web.mjs"])
      writeFileSync(join(folder, script), `import ${JSON.stringify(new URL(script, SHOP))};\n`);
    writeFileSync(join(folder, "calls.log"), "");

    const variables = { SHOP_KEY: randomBytes(24).toString("hex") };
    const node = await Node.open({ config, state: join(folder, "state"), variables });
    cleanUps.unshift(() => node.close());
    const address = { host: "127.0.0.1", port: 0, allowedHosts: [] };
    const { url, close } = await listen(node, openTransport(address), address);
    const stage = new Stage(node.deployment, url, folder);
    cleanUps.unshift(() => stage.agent.close(), close);
    return await work(stage);
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
