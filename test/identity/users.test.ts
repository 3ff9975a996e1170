import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { decodeJwt, SignJWT, UnsecuredJWT } from "jose";
import { beforeAll, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectProblem,
  expectRefused,
  expectUnauthorized,
  Project,
} from "../support/index.ts";
import { type Company, openNode, startCompany } from "./company.ts";
import { now, signer } from "./issuers.ts";

let company: Company;
beforeAll(async () => {
  company = await startCompany();
});

const ANN = { sub: "ann", aud: "portal", org: "acme", groups: ["Support"] };
const start = async (token) => company.remit.startRun("clerk", { user_token: await token });
const refusal = async (body, agent = "clerk", route = "POST /v1/runs") =>
  (await expectProblem(company.remit.asAgent(agent, route, body), 403)).code;

test("a real login gives the run its user, tenant, roles and attributes", async () => {
  const { remit, corp, shop } = company;
  const ann = await start((await corp.login("ann")).id_token);
  expect(decodeJwt(ann.token)).toMatchObject({ sub: "corp:ann", tenant: "acme" });
  await expectAllowed(remit.call(ann, "shop__note"));
  const [record] = await remit.project.audit({ run: ann.run, kind: "grant" });
  expect(record.login).toEqual({ issuer: "corp", groups: ["Support"] });

  const bob = await start((await corp.login("bob")).id_token);
  await expectRefused(remit.call(bob, "shop__note"), "tool_not_granted", shop);
  for (const dept of ["sales", undefined])
    await expectRefused(
      remit.call(await start(corp.sign({ ...ANN, dept })), "shop__note"),
      "policy_denied",
      shop,
    );
});

test.each([
  ["another audience", { aud: "other" }],
  ["an unknown issuer", { iss: "https://login.invalid" }],
  ["an expiry just past", { exp: now() - 1 }],
  ["no expiry", { exp: undefined }],
  ["a time of issue to come", { iat: now() + 3600 }],
  ["no subject", { sub: undefined }],
  ["a control character in the subject", { sub: "a\nb" }],
  ["no tenant", { org: undefined }],
  ["a binding to a key", { cnf: { jkt: "abc" } }],
  ["another type", {}, { typ: "logout+jwt" }],
])("a token with %s starts no run", async (_name, claims, header = {}) => {
  const user_token = await company.corp.sign({ ...ANN, ...claims }, header);
  expect(await refusal({ user_token })).toBe("user_token_invalid");
});

test("only the issuer's own key signs its tokens", async () => {
  const { corp, partner } = company;
  const claims = { ...ANN, iss: corp.origin, iat: now(), exp: now() + 60 };
  for (const user_token of [
    new UnsecuredJWT(claims).encode(),
    await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(Buffer.alloc(32)),
    await (await signer(corp.origin)).sign(claims),
    await partner.sign(claims),
  ])
    expect(await refusal({ user_token })).toBe("user_token_invalid");
});

test("a name is taken only by an agent declared so, and never one of an issuer's", async () => {
  const { remit, corp } = company;
  expect(await refusal({ user: "lee" })).toBe("user_not_allowed");
  expect((await remit.startRun("kiosk", { user: "walk-in" })).tools).toEqual(["shop.get"]);
  expect(await refusal({ user: "corp:ann" }, "kiosk")).toBe("user_not_allowed");
  for (const expected of [{ user: "lee" }, { tenant: "globex" }])
    expect(await refusal({ ...expected, user_token: await corp.sign(ANN) })).toBe("user_not_allowed");
});

test("two issuers' subjects are different users", async () => {
  const { partner, corp } = company;
  const other = await start(partner.sign({ ...ANN, realm: { roles: ["staff", "Support"] } }));
  expect([decodeJwt(other.token).sub, other.tools]).toEqual(["ann", ["shop.get"]]);
  expect(await refusal({ user_token: await partner.sign({ ...ANN, sub: "corp:ann" }) })).toBe(
    "user_token_invalid",
  );
  expect((await start(corp.sign({ ...ANN, sub: "lee", groups: [] }))).tools).toEqual([]);
  expect((await start(partner.sign({ ...ANN, sub: "lee" }))).tools).toContain("shop.note");
});

test("no grant outlives the login, and only a newer token of the same user extends it", async () => {
  const { remit, corp, shop } = company;
  const exp = now() + 4;
  const renewed = await remit.renew(await start(corp.sign({ ...ANN, exp })));
  expect(Date.parse(renewed.expires_at)).toBe(exp * 1000);
  await eventually(() => Date.now()).toBeGreaterThan(exp * 1000);
  await expectUnauthorized(remit.call(renewed, "shop__get"), shop);

  const route = `POST /v1/runs/${renewed.run}/renew`;
  expect(await refusal({}, "clerk", route)).toBe("login_expired");
  for (const other of [{ sub: "bob" }, { org: "globex" }])
    expect(await refusal({ user_token: await corp.sign({ ...ANN, ...other }) }, "clerk", route)).toBe(
      "user_not_allowed",
    );
  const renew = async (claims) =>
    (await remit.asAgent("clerk", route, { user_token: await corp.sign({ ...ANN, ...claims }) })).body.tools;
  expect(await renew({ groups: ["Readers"] })).toEqual(["shop.get"]);
  expect(await renew({ iat: now() - 60 })).toEqual(["shop.get"]);
});

test("`hold` counts from the token's issue, whatever its expiry", async () => {
  const { partner, corp } = company;
  const iat = now() - 3500;
  const { expires_at } = await start(partner.sign({ ...ANN, iat, exp: now() + 20 }));
  expect(Date.parse(expires_at)).toBe((iat + 3600) * 1000);
  expect(await refusal({ user_token: await corp.sign({ ...ANN, iat: now() - 90_000 }) })).toBe(
    "login_expired",
  );
});

test("an issuer that is down, misnamed or too talkative refuses, and is not flooded", async () => {
  const { remit, shaky } = company;
  const user_token = await shaky.sign({ ...ANN, email: "ann@example.com", email_verified: true });
  const status = async () => (await remit.asAgent("clerk", "POST /v1/runs", { user_token })).status;
  const healthy = { isDown: false, names: shaky.origin, padding: "" };
  for (const fault of [
    { isDown: true },
    { names: "https://other.invalid" },
    { padding: "x".repeat(2 ** 21) },
  ]) {
    Object.assign(shaky, healthy, fault, { requests: 0 });
    await eventually(async () => (await status()) === 503 && shaky.requests > 0).toBe(true);
    for (let count = 0; count < 20; count++) expect(await status()).toBe(503);
    expect(shaky.requests).toBeLessThan(10);
  }
  Object.assign(shaky, healthy);
  await eventually(status).toBe(201);
  expect(await refusal({ user_token: await shaky.sign({ ...ANN, email: "ann@example.com" }) })).toBe(
    "user_token_invalid",
  );
});

test("the user's token is kept for the run, and is nowhere in the clear", async () => {
  const { remit, corp } = company;
  const token = (await corp.login("ann")).id_token;
  const grant = await start(token);
  const { project } = remit;
  const seen = [
    JSON.stringify([decodeJwt(grant.token), await expectAllowed(remit.call(grant, "shop__leak"))]),
    ...readdirSync(project.state, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => readFileSync(join(project.state, name), "latin1")),
  ];
  expect(seen.filter((text) => text.includes(token.split(".")[2]))).toEqual([]);

  const node = await openNode(company);
  expect(await node.userTokenOf(grant.run)).toBe(token);
  await remit.asAgent("clerk", `DELETE /v1/runs/${grant.run}`);
  expect(await node.userTokenOf(grant.run)).toBeUndefined();
});

test("a role that the file no longer maps is gone from live runs", async () => {
  const { remit, corp, shop } = company;
  const grant = await start(corp.sign(ANN));
  remit.project.write(
    "remit.yaml",
    remit.project.read("remit.yaml").replace("Support: [support]", "Support: [reader]"),
  );
  await remit.restart();
  await expectUnauthorized(remit.call(grant, "shop__leak"), shop);
  expect((await remit.renew(grant)).tools).toEqual(["shop.get"]);
});

const issuer = (more = "", host = "a") => `{ issuer: "https://${host}.invalid", audience: x, ${more} }`;

test.each([
  ['identity: { users: { a: { issuer: "http://a.invalid", audience: x } } }', "https"],
  [`identity: { users: { a: ${issuer("prefix: false")}, b: ${issuer("prefix: false", "b")} } }`, "one name"],
  [`identity: { users: { a: ${issuer("default_roles: [boss]")} } }`, 'no role "boss"'],
  [
    `identity: { users: { a: ${issuer("claims: { roles: g }, rights: { audience: x }")} } }`,
    "audience of their own",
  ],
  ["agents: { a: { remote: true, steps: { s: {} } } }", "nowhere to log in"],
  ["agents: { a: { orchestrator: { keys: [{ kty: OKP, d: abc }] }, steps: { s: {} } } }", "public key"],
])("the file is refused: %s", async (yaml, cause) => {
  const { status, stderr } = await new Project(`version: 1\nname: bad\n${yaml}`).cli("token", "--operator");
  expect([status, stderr]).toEqual([2, expect.stringContaining(cause)]);
});
