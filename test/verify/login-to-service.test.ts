import express from "express";
import { calculateJwkThumbprint, exportJWK } from "jose";
import * as oauth from "openid-client";
import { expect, test } from "vitest";
import { guardExpress, Verifier } from "../../src/verify/index.ts";
import { startProvider } from "../identity/issuers.ts";
import { Fixture, serve, tool } from "../support/index.ts";
import { ACCESS_TOKEN, EXCHANGE, listen, SHOP } from "./scene.ts";

test("a provider's login reaches a service as a bound, exchanged token, until the user is revoked", async () => {
  const corp = await startProvider();
  const { url, host } = await new Fixture({ tools: { get: tool() } }).listen();
  const remit = await serve(`
version: 1
name: company
identity:
  users:
    corp:
      issuer: ${corp.origin}
      audience: portal
      claims: { roles: groups, tenant: org }
      roles: { Support: [support] }
servers:
  shop: { url: "${url}", audience: "${SHOP}", tools: { get: { effect: read } } }
roles: { support: [shop.get] }
budgets: { desk: { destinations: { "${host}": { minute: 100 } } } }
agents:
  clerk: { budget: desk, dpop: true, steps: { work: { allow: { shop.get: {} } } } }
`);
  const seen = [];
  const guard = guardExpress(new Verifier({ remit: remit.url, audience: SHOP }), "get");
  const service = await listen(
    express().post("/", express.json(), guard, (_request, response) =>
      response.json(seen.push(response.locals.remit)),
    ),
  );

  const pair = await oauth.randomDPoPKeyPair();
  const grant = await remit.startRun("clerk", {
    user_token: (await corp.login("ann")).id_token,
    dpop_jkt: await calculateJwkThumbprint(await exportJWK(pair.publicKey)),
  });
  const client = await oauth.discovery(new URL(remit.url), "clerk", undefined, oauth.None(), {
    algorithm: "oauth2",
    execute: [oauth.allowInsecureRequests],
  });
  const bound = { DPoP: oauth.getDPoPHandle(client, pair) };
  const { access_token } = await oauth.genericGrantRequest(
    client,
    EXCHANGE,
    { subject_token: grant.token, subject_token_type: ACCESS_TOKEN, audience: SHOP },
    bound,
  );
  const json = new Headers({ "content-type": "application/json" });
  const call = (options?) =>
    oauth.fetchProtectedResource(client, access_token, new URL(service), "POST", "{}", json, options);

  await expect(call()).rejects.toMatchObject({ status: 401 });
  expect((await call(bound)).status).toBe(200);
  expect((await remit.project.cli("revoke", "user", "corp:ann")).status).toBe(0);
  await expect(call(bound)).rejects.toMatchObject({ status: 401 });
  expect(seen).toMatchObject([{ user: "corp:ann", tenant: "acme", run: grant.run }]);
});
