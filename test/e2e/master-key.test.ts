import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { expectAllowed, Remit } from "../support/index.ts";
import { ON_POSTGRES } from "../support/postgres.ts";
import { helpdeskUpstreams, ORDER, serveHelpdesk, startRefund } from "./helpdesk.ts";
import { everythingStored, query } from "./stored.ts";

const newKey = () => randomBytes(32).toString("base64");
let remit: Remit;
let keyFile: string;

beforeAll(async () => {
  remit = await serveHelpdesk(helpdeskUpstreams());
  keyFile = join(remit.project.state, "master.key");
});

const getOrder = (node, grant) => expectAllowed(node.call(grant, "shop__get_order", ORDER));
const secrets = () => [
  ...query(remit.project, "SELECT private_jwk FROM signing_keys"),
  ...query(remit.project, "SELECT value FROM settings WHERE name IN ('hash_key', 'data_keys') ORDER BY name"),
];

test("the signing key and the hash key are stored encrypted", async () => {
  await getOrder(remit, await startRefund(remit));
  expect(secrets()).toEqual(Array(3).fill(expect.stringMatching(/^[\w-]+\.\.[\w-]+\.[\w-]+\.[\w-]+$/)));
  expect(everythingStored(remit.project)).not.toContain('"d":');
  if (ON_POSTGRES) expect(existsSync(keyFile)).toBe(false);
  else expect(statSync(keyFile).mode & 0o777).toBe(0o600);
});

test("a wrong key is refused by name, and changes nothing", async () => {
  const { project } = remit;
  const [right, before] = [project.env.REMIT_MASTER_KEY, secrets()];
  project.env.REMIT_MASTER_KEY = newKey();
  for (const command of ["serve --port 0", "keys reseal"]) {
    expect(await project.cli(...command.split(" "))).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("another master key than REMIT_MASTER_KEY"),
    });
  }
  project.env.REMIT_MASTER_KEY = right;
  expect(secrets()).toEqual(before);
});

test.skipIf(ON_POSTGRES)("a lost key file is not replaced by a new one", async () => {
  renameSync(keyFile, `${keyFile}.away`);
  expect((await remit.project.cli("keys", "rotate")).stderr).toContain(`there is no ${keyFile}`);
  expect(existsSync(keyFile)).toBe(false);
  renameSync(`${keyFile}.away`, keyFile);
});

test("the key changes while nodes run, and afterwards the old one opens nothing", async () => {
  const { project } = remit;
  const [old, next] = [project.env.REMIT_MASTER_KEY ?? readFileSync(keyFile, "utf8"), newKey()];
  const grant = await startRefund(remit);
  Object.assign(project.env, { REMIT_MASTER_KEY: next, REMIT_PREVIOUS_MASTER_KEY: old });
  const updated = await new Remit(project).start();

  // What a node with both keys seals is still open to one with the old key alone.
  await project.succeed("keys", "rotate");
  await getOrder(remit, await startRefund(remit));
  await remit.stop();

  await project.succeed("keys", "reseal");
  await project.succeed("keys", "rotate");
  await getOrder(updated, await startRefund(updated));

  delete project.env.REMIT_PREVIOUS_MASTER_KEY;
  await updated.restart();
  await getOrder(updated, grant);
  const calls = await project.audit({ kind: "call" });
  expect(calls.at(-1).arguments).toBe(calls[0].arguments);

  project.env.REMIT_MASTER_KEY = old;
  expect((await project.cli("token", "--operator")).status).toBe(2);
});
