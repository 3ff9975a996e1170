import { createLocalJWKSet, decodeProtectedHeader, jwtVerify } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { expectAllowed, expectProblem, expectUnauthorized, type Remit } from "../support/index.ts";
import { helpdeskUpstreams, ORDER, serveHelpdesk, startRefund } from "./helpdesk.ts";

const { shop, wiki } = helpdeskUpstreams();
let remit: Remit;

beforeAll(async () => {
  remit = await serveHelpdesk({ shop, wiki });
});

const getOrder = (grant) => remit.call(grant, "shop__get_order", ORDER);
const keyId = ({ token }) => decodeProtectedHeader(token).kid;
const publishedKeys = async () => (await remit.request("GET /.well-known/jwks.json")).body;

describe.each([
  {
    door: "the command line",
    rotate: (compromised) =>
      remit.project.succeed("keys", "rotate", ...(compromised ? ["--compromised"] : [])),
  },
  { door: "the API", rotate: (compromised) => remit.asOperator("POST /v1/keys/rotate", { compromised }) },
])("rotating through $door, with no restart", ({ rotate }) => {
  test("signs new tokens with a new key, and live tokens keep working", async () => {
    const before = await startRefund(remit);
    await rotate(false);
    const after = await startRefund(remit);
    expect(keyId(after)).not.toBe(keyId(before));

    const keys = createLocalJWKSet(await publishedKeys());
    for (const grant of [before, after]) {
      await jwtVerify(grant.token, keys);
      await expectAllowed(getOrder(grant));
    }
  });

  test("a compromised key's tokens and credentials stop at once", async () => {
    const before = await startRefund(remit);
    const token = await remit.credential("refunds");
    await expectAllowed(getOrder(before));
    await rotate(true);
    remit.forgetCredentials();

    await expectUnauthorized(getOrder(before), shop);
    await expectProblem(remit.request(`POST /v1/runs/${before.run}/renew`, { token }), 401);
    expect((await publishedKeys()).keys.map(({ kid }) => kid)).not.toContain(keyId(before));
    await expectAllowed(getOrder(await remit.renew(before)));
  });
});

test("only public keys are published", async () => {
  const { keys } = await publishedKeys();
  expect(keys.length).toBeGreaterThan(0);
  for (const key of keys) expect(key).not.toHaveProperty("d");
});

test("an agent's credential cannot rotate keys", async () => {
  const before = await publishedKeys();
  expect([401, 403]).toContain((await remit.asAgent("refunds", "POST /v1/keys/rotate", {})).status);
  expect(await publishedKeys()).toEqual(before);
});

test("the journal still verifies after rotations", async () => {
  await remit.project.succeed("keys", "rotate");
  expect(await remit.project.audit({ kind: "key_rotation" })).not.toEqual([]);
  await remit.project.succeed("audit", "verify");
});
