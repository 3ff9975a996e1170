import { randomUUID } from "node:crypto";
import * as oidc from "openid-client";
import { beforeAll, expect, test } from "vitest";
import { authenticateClient } from "../../src/api/authenticate-client.ts";
import { Signatory } from "../../src/broker/approvals/approver-keys.ts";
import { signDecision } from "../../src/broker/approvals/artifact.ts";
import {
  addApprovers,
  expectAllowed,
  expectParked,
  expectUnauthorized,
  passphraseOf,
  Remit,
} from "../support/index.ts";
import { ADMIN, type Company, openNode, startCompany } from "./company.ts";
import { now, signer } from "./issuers.ts";

let company: Company;
const userTokens = {};
beforeAll(async () => {
  company = await startCompany();
  for (const person of ["ann", "bob"]) userTokens[person] = (await company.corp.login(person)).id_token;
});

const POD = "system:serviceaccount:desk:clerk";
const JOB = { sub: "repo:acme/desk:ref:refs/heads/main", ref: "refs/heads/main" };
const workload = (claims) => company.cluster.sign({ aud: [company.remit.url], ...claims });
const send = async (token, route, body = undefined, headers = {}) =>
  company.remit.request(route, { token: await token, body, headers });
const startAs = (token, person = "ann", headers = {}) =>
  send(token, "POST /v1/runs", { user_token: userTokens[person] }, headers);
const runOf = (person) => company.remit.startRun("clerk", { user_token: userTokens[person] });

test("a workload's JWT is its agent's credential, and nothing else", async () => {
  const { remit, shop } = company;
  const token = await workload({ sub: POD });
  await expectAllowed(remit.call((await startAs(token)).body, "shop__get"));
  expect((await startAs(token, "ann", { "remit-agent": "kiosk" })).status).toBe(403);
  expect((await send(token, "GET /v1/revocations")).status).toBe(403);
  await expectUnauthorized(remit.call({ token }, "shop__get"), shop);
});

test.each([
  { sub: `${POD}-2` },
  { sub: POD, aud: "https://kubernetes.default.svc" },
  { sub: POD, exp: now() - 1 },
  { ...JOB, ref: "refs/heads/fork" },
  { ...JOB, sub: "repo:acme/desk-2:ref:refs/heads/main" },
])("a workload with %j is turned away", async (claims) => {
  expect((await startAs(workload(claims))).status).toBe(401);
});

test("a workload that runs two agents says which", async () => {
  const token = await workload({ sub: "spiffe://acme/both" });
  expect((await startAs(token)).status).toBe(400);
  expect((await startAs(token, "ann", { "remit-agent": "kiosk" })).body.tools).toEqual(["shop.get"]);
});

test("a workload with a tenant serves no other", async () => {
  const token = await workload(JOB);
  const { body: own } = await startAs(token);
  expect((await send(token, `GET /v1/runs/${own.run}`)).status).toBe(200);
  expect((await startAs(token, "bob")).body.code).toBe("user_not_allowed");
  expect((await send(token, `POST /v1/runs/${(await runOf("bob")).run}/renew`)).status).toBe(404);
});

const assertion = (claims = {}, holder = company.keyHolder) =>
  holder.sign({ sub: "clerk", aud: company.remit.url, jti: randomUUID(), ...claims });

test("an assertion of openid-client is good once, on all nodes together", async () => {
  const { remit, keyHolder } = company;
  remit.project.write("remit.yaml", `${remit.project.read("remit.yaml")}url: ${remit.url}\n`);
  const second = await new Remit(remit.project).start();
  const form = new URLSearchParams();
  await oidc.PrivateKeyJwt(keyHolder.privateKey)(
    { issuer: remit.url },
    { client_id: "clerk" },
    form,
    new Headers(),
  );
  const request = { token: form.get("client_assertion"), body: { user_token: userTokens.ann } };
  const replies = await Promise.all(
    [remit, second, remit, second].map((node) => node.request("POST /v1/runs", request)),
  );
  expect(replies.map(({ status }) => status).sort()).toEqual([201, 401, 401, 401]);
  expect((await second.request("POST /v1/runs", { ...request, token: await assertion() })).status).toBe(201);
  await second.stop();
});

test("an OAuth client proves itself with an assertion or a workload JWT, for the agent that it names", async () => {
  const node = await openNode(company);
  const client_assertion_type = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
  const prove = (fields) =>
    authenticateClient(node, { form: new URLSearchParams({ client_assertion_type, ...fields }) });
  const client_assertion = await assertion();
  expect(await prove({})).toBeUndefined();
  expect(await prove({ client_assertion })).toBe("clerk");
  await expect(prove({ client_assertion })).rejects.toThrow("already used");
  await expect(prove({ client_assertion: await assertion(), client_id: "kiosk" })).rejects.toThrow(
    "not for the agent",
  );
  expect(
    await prove({ client_assertion: await workload({ sub: "spiffe://acme/both" }), client_id: "kiosk" }),
  ).toBe("kiosk");
  await expect(prove({ client_assertion: await workload(JOB) })).rejects.toThrow("tenant");
});

test("an assertion must be short-lived, for Remit alone, and under the agent's key", async () => {
  for (const token of [
    assertion({ jti: undefined }),
    assertion({ exp: now() + 3600 }),
    assertion({ aud: "https://other.invalid" }),
    assertion({ aud: [company.remit.url, "https://other.invalid"] }),
    assertion({ sub: "kiosk" }),
    assertion({ iss: "kiosk", sub: "kiosk" }),
    assertion({}, await signer("clerk", "ES256")),
  ])
    expect((await startAs(token)).status).toBe(401);
});

test("an auditor from a real login reads their tenant's journal, page by page, and does nothing else", async () => {
  const { remit, corp } = company;
  const [acme, globex] = [await runOf("ann"), await runOf("bob")];
  for (const grant of [acme, globex]) await expectAllowed(remit.call(grant, "shop__get"));
  const { access_token: token } = await corp.login("olga", ADMIN);
  const records = [];
  for (let after = 0; after !== undefined; ) {
    const { body } = await send(token, `GET /v1/journal?kind=grant&limit=2&after=${after}`);
    records.push(...body.records);
    after = body.next;
  }
  const all = await remit.project.audit({ kind: "grant" });
  expect(records).toEqual(all.filter(({ tenant }) => tenant === "acme"));
  expect(records.length).toBeLessThan(all.length);
  expect((await send(token, `GET /v1/journal?run=${globex.run}`)).body.records).toEqual([]);
  expect((await send(token, "GET /v1/journal?colour=red")).status).toBe(400);
  for (const route of ["GET /v1/journal/verification", "GET /v1/revocations", "GET /v1/plans"])
    expect((await send(token, route)).status).toBe(403);
  expect((await send(remit.token("--auditor"), "GET /v1/journal/verification")).body.ok).toBe(true);

  await remit.asOperator("POST /v1/revocations", { kind: "user", id: "corp:olga" });
  expect((await send(token, "GET /v1/journal")).body.code).toBe("revoked");
});

test("a token that an orchestrator may hold gives no rights", async () => {
  const claims = { sub: "oscar", org: "acme", groups: ["Ops"] };
  const status = async (aud, typ) =>
    (await send(company.corp.sign({ ...claims, aud }, { typ }), "GET /v1/revocations")).status;
  expect(await status(ADMIN, "at+jwt")).toBe(200);
  expect([
    await status("portal", "at+jwt"),
    await status([ADMIN, "portal"], "at+jwt"),
    await status(ADMIN, "JWT"),
  ]).toEqual([401, 401, 401]);
});

test("an operator with a tenant revokes and sees only within it", async () => {
  const { remit, shop } = company;
  const token = await remit.token("--operator", "--tenant", "acme");
  const [acme, globex, hidden] = [await runOf("ann"), await runOf("bob"), await runOf("bob")];
  await remit.asOperator("POST /v1/revocations", { kind: "run", id: hidden.run });
  for (const [kind, id] of [
    ["run", globex.run],
    ["grant", globex.grant],
    ["user", "corp:bob"],
    ["agent", "clerk"],
    ["server", "shop"],
  ])
    expect((await send(token, "POST /v1/revocations", { kind, id })).status).toBe(404);
  await expectAllowed(remit.call(globex, "shop__get"));
  await send(token, "POST /v1/revocations", { kind: "run", id: acme.run });
  await expectUnauthorized(remit.call(acme, "shop__get"), shop);
  expect((await send(token, "GET /v1/revocations")).body.revocations).toMatchObject([{ id: acme.run }]);
});

test("an approver lists their tenant's plans, and approves only with their own signature", async () => {
  const { remit, shop } = company;
  await addApprovers(remit, "corp:ann");
  const plan = await expectParked(
    remit.call(await remit.enterStep(await runOf("ann"), "settle"), "shop__refund"),
    shop,
  );
  const approver = (tenant) => remit.token("--approver", "corp:ann", "--tenant", tenant);
  expect((await send(approver("acme"), "GET /v1/plans")).body.plans).toMatchObject([{ plan }]);
  expect((await send(approver("globex"), "GET /v1/plans")).body.plans).toEqual([]);
  const { body } = await send(approver("acme"), `POST /v1/plans/${plan}/signatures`, {
    signed: await assertion(),
  });
  expect(body.code).toBe("approver_not_allowed");

  const key = await (await openNode(company)).site.state.store.approvers.current("corp:ann");
  const { hash } = (await send(approver("acme"), `GET /v1/plans/${plan}`)).body;
  const signed = await signDecision(await Signatory.unlock(key, passphraseOf("corp:ann")), hash, {
    verdict: "approve",
  });
  const submit = async (token) => (await send(token, `POST /v1/plans/${plan}/signatures`, { signed })).body;
  expect((await submit(remit.token("--approver", "lee"))).code).toBe("approver_not_allowed");
  expect((await submit(approver("acme"))).state).toBe("approved");
});
