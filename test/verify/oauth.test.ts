import { createHash, randomUUID } from "node:crypto";
import express from "express";
import { calculateJwkThumbprint, createRemoteJWKSet, decodeJwt, exportJWK, jwtVerify, SignJWT } from "jose";
import * as oauth from "openid-client";
import { beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/sdk/index.ts";
import { guardExpress } from "../../src/verify/index.ts";
import { Project } from "../support/index.ts";
import { EXCHANGE, listen, type Scene, SHOP, setScene } from "./scene.ts";

let scene: Scene;
beforeAll(async () => {
  scene = await setScene();
});

const errorOf = (pending) =>
  pending.then(
    () => "none",
    ({ error, status }) => (status === 401 ? 401 : error),
  );
const rule = (args, more = {}) => JSON.stringify([{ type: "remit_rule", tool: "shop.get", args, ...more }]);

describe("exchange", () => {
  test("gives a token for one audience, with only its permits, that ends with the grant", async () => {
    const grant = await scene.start();
    const { access_token, scope, token_type } = await scene.exchange(grant);
    const { issuer, jwks_uri } = scene.anyone.serverMetadata();
    const { payload } = await jwtVerify(access_token, createRemoteJWKSet(new URL(jwks_uri)), {
      issuer,
      audience: SHOP,
      subject: "ann",
    });
    expect(token_type).toBe("bearer");
    expect(scope.split(" ")).toEqual(grant.tools.filter((tool) => tool.startsWith("shop.")));
    expect(payload.exp * 1000).toBeLessThanOrEqual(Date.parse(grant.expires_at));
    expect((await scene.remit.call({ token: access_token }, "shop__get", { id: "A" })).status).toBe(401);
    expect(await errorOf(scene.exchange({ token: access_token }))).toBe("invalid_request");
  });

  test("takes a grant's id only from its own agent", async () => {
    const byId = (client, id) =>
      oauth.genericGrantRequest(client, EXCHANGE, {
        subject_token: id,
        subject_token_type: "urn:remit:token-type:grant-id",
        resource: SHOP,
      });
    const { grant } = await scene.start();
    expect(decodeJwt((await byId(scene.clerk, grant)).access_token).grant).toBe(grant);
    expect(await errorOf(byId(scene.anyone, grant))).toBe(401);
    const others = await scene.remit.startRun("bound", { user: "ann", dpop_jkt: "a".repeat(43) });
    expect(await errorOf(byId(scene.clerk, others.grant))).toBe("invalid_request");
  });

  test("narrows as asked", async () => {
    const token = await scene.tokenFor(await scene.start(), { authorization_details: rule({ id: "A" }) });
    const codes = [];
    for (const [tool, id] of [
      ["get", "A"],
      ["get", "B"],
      ["note", "A"],
    ])
      codes.push((await scene.direct(token, tool, { id })).refusal?.code);
    expect(codes).toEqual([undefined, "argument_not_allowed", "tool_not_granted"]);
  });

  test.each([
    ["invalid_target", { audience: "https://other.example.com" }],
    ["invalid_target", { resource: "notes" }],
    ["invalid_scope", { scope: "shop.get notes.read" }],
    ["invalid_authorization_details", { authorization_details: rule({ id: "Z" }) }],
    ["invalid_authorization_details", { authorization_details: rule({}, { approval: "none" }) }],
    ["invalid_authorization_details", { authorization_details: "{" }],
    ["invalid_request", { subject_token: "junk" }],
    ["invalid_request", { subject_token_type: "urn:other" }],
    ["invalid_request", { actor_token: "x" }],
  ])("answers %s to %j", async (error, more) => {
    expect(await errorOf(scene.exchange(await scene.start(), more))).toBe(error);
  });

  test("knows no other grant type", async () => {
    expect(await errorOf(oauth.clientCredentialsGrant(scene.clerk))).toBe("unsupported_grant_type");
  });

  test("two servers cannot share an audience", async () => {
    const server = "{ command: node, audience: same, tools: {} }";
    const { status, stderr } = await new Project(
      `version: 1\nname: x\nservers: { a: ${server}, b: ${server} }`,
    ).cli("pin");
    expect([status, stderr]).toEqual([2, expect.stringContaining("belongs to the server a")]);
  });
});

test("introspection follows revocation, however the token is spelt", async () => {
  const grant = await scene.start();
  const [first, second] = [await scene.tokenFor(grant, { scope: "shop.get" }), await scene.tokenFor(grant)];
  const about = (token) => oauth.tokenIntrospection(scene.clerk, token);
  const active = (...tokens) => Promise.all(tokens.map(async (token) => (await about(token)).active));
  expect(await about(first)).toMatchObject({
    active: true,
    sub: "ann",
    aud: SHOP,
    scope: "shop.get",
    client_id: "clerk",
  });
  expect(await errorOf(oauth.tokenIntrospection(scene.anyone, first))).toBe(401);
  const others = await scene.remit.startRun("bound", { user: "ann", dpop_jkt: "a".repeat(43) });
  expect([await about("junk"), await about(others.token)]).toEqual([{ active: false }, { active: false }]);
  expect(await errorOf(oauth.tokenRevocation(scene.clerk, others.token))).toBe("unauthorized_client");

  // A signature's last character has spare bits.
  const respelt = first.slice(0, -1) + String.fromCharCode(first.charCodeAt(first.length - 1) + 1);
  await oauth.tokenRevocation(scene.anyone, first);
  expect(await active(first, respelt, second, grant.token)).toEqual([false, false, true, true]);
  await oauth.tokenRevocation(scene.clerk, grant.token);
  expect(await active(second, grant.token)).toEqual([false, false]);
  expect(await errorOf(scene.exchange(grant))).toBe("invalid_request");
  await oauth.tokenRevocation(scene.anyone, "junk");
});

describe("DPoP", () => {
  async function boundRun() {
    const pair = await oauth.randomDPoPKeyPair();
    const jkt = await calculateJwkThumbprint(await exportJWK(pair.publicKey));
    const grant = await scene.remit.startRun("bound", { user: "ann", dpop_jkt: jkt });
    return { pair, jkt, grant, DPoP: oauth.getDPoPHandle(scene.anyone, pair) };
  }
  const post = (token, url, body, DPoP) =>
    oauth.fetchProtectedResource(
      scene.anyone,
      token,
      new URL(url),
      "POST",
      JSON.stringify(body),
      new Headers({ "content-type": "application/json" }),
      { DPoP },
    );

  test("an agent that requires it gets no unbound grant", async () => {
    expect((await scene.remit.asAgent("bound", "POST /v1/runs", { user: "ann" })).body.detail).toMatch(
      /requires DPoP/,
    );
  });

  test("/mcp takes each proof once, and only a right one", async () => {
    const { pair, grant } = await boundRun();
    const prove = async (claims = {}, { publicKey, privateKey } = pair) =>
      new SignJWT({
        htm: "POST",
        htu: `${scene.remit.url}/mcp`,
        ath: createHash("sha256").update(grant.token).digest("base64url"),
        iat: Math.floor(Date.now() / 1000),
        jti: randomUUID(),
        ...claims,
      })
        .setProtectedHeader({ typ: "dpop+jwt", alg: "ES256", jwk: await exportJWK(publicKey) })
        .sign(privateKey);
    const body = {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "shop__get", arguments: { id: "A" } },
    };
    const call = (dpop, scheme = "DPoP") =>
      scene.remit.request("POST /mcp", {
        body,
        headers: { authorization: `${scheme} ${grant.token}`, dpop },
      });
    const before = scene.shop.ran.length;
    const wrong = [
      { htm: "GET" },
      { htu: `${scene.remit.url}/other` },
      { ath: "x" },
      { ath: undefined },
      { iat: 1 },
      { iat: 2 ** 32 },
      { iat: undefined },
      { jti: undefined },
    ];
    const replies = [
      ...(await Promise.all(wrong.map(async (claims) => call(await prove(claims))))),
      await call(""),
      await call("junk"),
      await call(await prove(), "Bearer"),
      await call(await prove({}, await oauth.randomDPoPKeyPair())),
    ];
    for (const { status, headers } of replies)
      expect([status, headers.get("www-authenticate")]).toEqual([
        401,
        expect.stringContaining("invalid_dpop_proof"),
      ]);
    expect(scene.shop.ran).toHaveLength(before);

    const proof = await prove();
    const racing = await Promise.all(Array.from({ length: 8 }, () => call(proof)));
    expect(racing.filter(({ status }) => status === 200)).toHaveLength(1);
    expect(scene.shop.ran).toHaveLength(before + 1);
  });

  test("the binding passes to renewals, sub-agents and exchanged tokens", async () => {
    const { jkt, DPoP, grant: first } = await boundRun();
    const grant = await scene.remit.renew(first);
    const manifest = { objective: "Look", allow: { "shop.get": {} } };
    const path = `/v1/grants/${grant.grant}/delegations`;
    expect((await scene.remit.request(`POST ${path}`, { token: grant.token, body: manifest })).status).toBe(
      401,
    );
    const child = await (await post(grant.token, scene.remit.url + path, manifest, DPoP)).json();

    const thief = { DPoP: oauth.getDPoPHandle(scene.anyone, await oauth.randomDPoPKeyPair()) };
    for (const options of [undefined, thief])
      expect(await errorOf(scene.exchange(child, {}, options))).toBe("invalid_dpop_proof");
    const { access_token, token_type } = await scene.exchange(child, {}, { DPoP });
    expect(token_type).toBe("dpop");
    for (const token of [grant.token, child.token, access_token])
      expect(decodeJwt(token).cnf).toEqual({ jkt });

    let ran = 0;
    const url = await listen(
      express().post("/", express.json(), guardExpress(scene.verifier, "get"), (_request, response) =>
        response.json(++ran),
      ),
    );
    for (const handle of [undefined, thief.DPoP])
      await expect(post(access_token, url, { id: "A" }, handle)).rejects.toMatchObject({ status: 401 });
    expect(await (await post(access_token, url, { id: "A" }, DPoP)).json()).toBe(1);
  });

  test("the SDK presents proofs", async () => {
    const remit = await connect(scene.remit.url, {
      credential: await scene.remit.credential("bound"),
      dpop: true,
    });
    const run = await remit.start({ user: "ann" });
    await run.call("shop.get", { id: "sdk" });
    expect(scene.shop.ran.at(-1)).toMatchObject({ run: run.id, args: { id: "sdk" } });
    expect((await scene.remit.call({ token: await run.token() }, "shop__get", { id: "A" })).status).toBe(401);
    await remit.close();
  });
});
