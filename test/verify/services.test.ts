import express from "express";
import * as oauth from "openid-client";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { guardExpress, guardFetch, Verifier } from "../../src/verify/index.ts";
import { expectAllowed } from "../support/index.ts";
import { listen, type Scene, SHOP, setScene } from "./scene.ts";

let scene: Scene;
beforeAll(async () => {
  scene = await setScene();
});

async function refused(code, token, tool, args) {
  const before = scene.shop.ran.length;
  const { refusal, result } = await scene.direct(token, tool, args);
  expect(refusal?.code, JSON.stringify(result)).toBe(code);
  expect(scene.shop.ran).toHaveLength(before);
  return refusal;
}

async function runs(token, tool, args) {
  const before = scene.shop.ran.length;
  const { result } = await scene.direct(token, tool, args);
  expect(scene.shop.ran, JSON.stringify(result)).toHaveLength(before + 1);
}

/** A token that the gateway sent, and that nobody has redeemed. */
async function intercepted(grant, args) {
  scene.shop.holds = true;
  await scene.remit.call(grant, "shop__get", args);
  scene.shop.holds = false;
  return scene.shop.tokens.at(-1);
}

describe("the gateway's token", () => {
  test("opens its call, is charged once, is not shown to the model, and cannot be replayed", async () => {
    const grant = await scene.start();
    for (const id of ["A", "B"]) {
      const { content } = await expectAllowed(scene.remit.call(grant, "shop__note", { id }));
      expect(content[0].text).toBe("saw [redacted]");
    }
    const { decision, ...ran } = scene.shop.ran.at(-1);
    expect(ran).toMatchObject({ tool: "note", user: "ann", run: grant.run, args: { id: "B", page: 1 } });
    await refused("token_invalid", scene.shop.tokens.at(-1), "note", { id: "B" });
    const kinds = (await scene.remit.project.audit({ run: grant.run })).filter(
      (record) => record.decision === decision,
    );
    expect(kinds.map(({ kind }) => kind).slice(0, 2)).toEqual(["call", "redemption"]);
  });

  test("fits no other tool or arguments, and of twenty racing uses one runs", async () => {
    const token = await intercepted(await scene.start(), { id: "A" });
    await refused("tool_not_granted", token, "note", { id: "A" });
    await refused("argument_not_allowed", token, "get", { id: "B" });
    const before = scene.shop.ran.length;
    await Promise.all(Array.from({ length: 20 }, () => scene.direct(token, "get", { id: "A" })));
    expect(scene.shop.ran).toHaveLength(before + 1);
  });

  test("ends with its grant", async () => {
    const grant = await scene.start();
    const token = await intercepted(grant, { id: "A" });
    await scene.remit.asOperator("POST /v1/revocations", { kind: "grant", id: grant.grant });
    await refused("grant_ended", token, "get", { id: "A" });
  });

  test("travels in _meta over stdio, where the handler does not see it", async () => {
    const { content } = await expectAllowed(
      scene.remit.call(await scene.start(), "notes__read", { path: "docs/a.txt" }),
    );
    const { _meta } = JSON.parse(content[0].text);
    expect(_meta["remit/verified"]).toMatchObject({ user: "ann", tool: "read" });
    expect(_meta).not.toHaveProperty("remit/capability");
  });
});

describe("a direct call", () => {
  test("is refused without a fitting capability", async () => {
    const grant = await scene.start();
    const token = await scene.tokenFor(grant, { scope: "shop.get" });
    const [header, claims, signature] = token.split(".");
    const altered = Buffer.from(Buffer.from(claims, "base64url").toString().replace('"A"', '"Z"')).toString(
      "base64url",
    );
    for (const bad of [
      undefined,
      "junk",
      `${header}.${altered}.${signature}`,
      grant.token,
      await scene.remit.credential("clerk"),
      await scene.tokenFor(grant, { audience: "notes" }),
    ])
      await refused("token_invalid", bad, "get", { id: "A" });
    await refused("tool_not_granted", token, "note", { id: "A" });
    await refused("tool_not_granted", token, "unheard_of", {});
    await refused("argument_not_allowed", token, "get", { id: "Z" });
    expect((await scene.direct(token, "x", {}, "prompts/get")).error.message).toMatch(/only tools/);
    await runs(token, "get", { id: "A" });
    await oauth.tokenRevocation(scene.anyone, token);
    await refused("token_invalid", token, "get", { id: "A" });

    const calls = await scene.remit.project.audit({ run: grant.run, kind: "call" });
    expect(calls.map(({ code }) => code)).toEqual([
      "tool_not_granted",
      "tool_not_granted",
      "argument_not_allowed",
      undefined,
      "token_invalid",
    ]);
  });

  test("spends the run's budget, whichever token it shows, and ends with the run", async () => {
    const grant = await scene.start();
    await expectAllowed(scene.remit.call(grant, "shop__note", { id: "A" }));
    await runs(await scene.tokenFor(grant), "note", { id: "A" });
    const token = await scene.tokenFor(grant);
    await refused("budget_exceeded", token, "note", { id: "A" });
    await scene.remit.asAgent("clerk", `DELETE /v1/runs/${grant.run}`);
    await refused("grant_ended", token, "get", { id: "A" });
  });

  test("waits for an approval, which it then spends", async () => {
    const token = await scene.tokenFor(await scene.start());
    const { plan } = await refused("approval_required", token, "refund", { id: "A" });
    const { hash } = (await scene.remit.asAgent("clerk", `GET /v1/plans/${plan}`)).body;
    await scene.remit.asAgent("clerk", `POST /v1/plans/${plan}/confirm`, { hash });
    await runs(token, "refund", { id: "A" });
    await refused("approval_required", token, "refund", { id: "A" });
  });

  test("gets its paths resolved, and brings its labels to the run", async () => {
    const grant = await scene.start();
    const notes = new Verifier({ remit: scene.remit.url, audience: "notes" });
    const token = await scene.tokenFor(grant, { audience: "notes" });
    const read = (path) => notes.verify(token, { tool: "read", args: { path } });
    await expect(read("docs/../url")).rejects.toMatchObject({ code: "argument_not_allowed" });
    expect((await read("docs/./a.txt")).args).toEqual({ path: scene.remit.project.path("docs/a.txt") });
    await refused("flow_denied", await scene.tokenFor(grant), "note", { id: "A" });
  });

  test("is refused where its result would need filtering", async () => {
    await refused("policy_denied", await scene.tokenFor(await scene.start()), "peek", { id: "A" });
  });

  test("is refused for another user, or when Remit does not answer", async () => {
    const token = await scene.tokenFor(await scene.start());
    const call = { tool: "get", args: { id: "A" } };
    for (const user of ["bob", undefined])
      await expect(scene.verifier.verify(token, { ...call, user })).rejects.toThrow(/another user/);
    expect((await scene.verifier.verify(token, { ...call, user: "ann" })).user).toBe("ann");
    const remit = await listen((_request, response) => response.writeHead(502).end());
    await expect(new Verifier({ remit, audience: SHOP }).verify(token, call)).rejects.toMatchObject({
      code: "upstream_unavailable",
    });
  });
});

test.each(["fetch", "express"])(
  "the %s guard runs its handler only for a fitting capability",
  async (kind) => {
    const ran = [];
    const app = express().post(
      "/",
      express.json(),
      guardExpress(scene.verifier, "get"),
      (request, response) => response.json(ran.push([response.locals.remit.user, request.body])),
    );
    const url = await listen(app);
    const send =
      kind === "express"
        ? fetch
        : guardFetch(scene.verifier, "get", ({ user, args }) => Response.json(ran.push([user, args])));
    const token = await scene.tokenFor(await scene.start());
    const status = async (bearer, body) => {
      const headers = { authorization: `Bearer ${bearer}`, "content-type": "application/json" };
      return (await send(new Request(url, { method: "POST", headers, body: JSON.stringify(body) }))).status;
    };
    expect([
      await status("", { id: "A" }),
      await status(token, { id: "Z" }),
      await status(token, []),
      await status(token, { id: "A" }),
    ]).toEqual([401, 403, 400, 200]);
    expect(ran).toEqual([["ann", { id: "A" }]]);
  },
);

describe("offline", () => {
  const offline = (options = true, audience = SHOP) =>
    new Verifier({ remit: scene.remit.url, audience, offline: options });

  test("checks tool and arguments, and refuses what it cannot enforce", async () => {
    const grant = await scene.start();
    const token = await scene.tokenFor(grant);
    const verifier = offline();
    const outcome = (tool, id) =>
      verifier.verify(token, { tool, args: { id } }).then(
        ({ user }) => user,
        ({ code }) => code,
      );
    expect([await outcome("get", "A"), await outcome("get", "Z"), await outcome("other", "A")]).toEqual([
      "ann",
      "argument_not_allowed",
      "tool_not_granted",
    ]);
    for (const tool of ["peek", "list", "note", "refund"])
      expect(await outcome(tool, "A"), tool).toBe("policy_denied");
    const read = { tool: "read", args: { path: scene.remit.project.path("docs/a.txt") } };
    await expect(
      offline(true, "notes").verify(await scene.tokenFor(grant, { audience: "notes" }), read),
    ).rejects.toThrow(/offline/);
  });

  test("takes the gateway's token only with a way to use it once", async () => {
    const token = await intercepted(await scene.start(), { id: "A" });
    const call = { tool: "get", args: { id: "A" } };
    await expect(offline().verify(token, call)).rejects.toThrow(/single use/);
    const seen = new Set();
    const verifier = offline({ once: async (id) => seen.size < seen.add(id).size });
    await expect(verifier.verify(token, { ...call, args: { id: "B" } })).rejects.toThrow(/other arguments/);
    expect((await verifier.verify(token, call)).decision).toMatch(/^dec_/);
    await expect(verifier.verify(token, call)).rejects.toThrow(/already used/);
  });

  test("fetches a large scope once", async () => {
    const token = await scene.tokenFor(await scene.start(Array.from({ length: 1000 }, (_, n) => `id-${n}`)));
    expect(token.length).toBeLessThan(1500);
    await runs(token, "get", { id: "id-999" });
    const fetches = vi.spyOn(globalThis, "fetch");
    const verifier = offline();
    const get = (id) => verifier.verify(token, { tool: "get", args: { id } });
    await Promise.all(["id-1", "id-2", "id-999"].map(get));
    await expect(get("id-1000")).rejects.toMatchObject({ code: "argument_not_allowed" });
    expect(fetches.mock.calls.filter(([url]) => String(url).endsWith("/oauth/scope"))).toHaveLength(1);
    fetches.mockRestore();
  });
});
