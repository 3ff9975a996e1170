import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { beforeAll, expect, test } from "vitest";
import { agreeAt } from "../e2e/oauth-servers.ts";
import { eventually, expectUnseen, onCleanup, Remit } from "../support/index.ts";
import { type Company, startCompany } from "./company.ts";
import { CALLBACK, now } from "./issuers.ts";

let company: Company;
let resource: string;
beforeAll(async () => {
  company = await startCompany();
  resource = `${company.remit.url}/mcp/clerk`;
});

const tokenFor = (sub, claims = {}, header = { typ: "at+jwt" }) =>
  company.corp.sign(
    { sub, aud: resource, org: "acme", groups: ["Support"], scope: "tools", ...claims },
    header,
  );
const rpc = async (
  token,
  method,
  params = {},
  { headers = {}, agent = "clerk", node = company.remit } = {},
) =>
  node.request(`POST /mcp/${agent}`, {
    token: await token,
    headers,
    body: { jsonrpc: "2.0", id: 1, method, params },
  });
const get = (token, options = {}) => rpc(token, "tools/call", { name: "shop__get" }, options);
const names = ({ tools }) => tools.map(({ name }) => name);

async function logIn(person, options) {
  const kept = {};
  const authProvider = {
    redirectUrl: CALLBACK,
    clientMetadata: {
      redirect_uris: [CALLBACK],
      application_type: "native",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code"],
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => Object.assign(kept, { tokens }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => Object.assign(kept, { verifier }),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => Object.assign(kept, { discovery }),
    redirectToAuthorization: (page) => Object.assign(kept, { page }),
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(resource), { authProvider });
  const newClient = () =>
    new Client({ name: "desktop", version: "1" }, { ...options, capabilities: { elicitation: {} } });
  const first = transport();
  await expect(newClient().connect(first)).rejects.toThrow(UnauthorizedError);
  await first.finishAuth((await agreeAt(`${kept.page}&login_hint=${person}`)).searchParams);
  const client = newClient();
  await client.connect(transport());
  onCleanup(() => client.close());
  return { client, token: kept.tokens.access_token };
}

test.each([
  ["with a handshake", {}],
  ["stateless", { versionNegotiation: { mode: "auto" } }],
])(
  "the official client, %s, finds the issuer, logs in and works through the steps",
  async (_name, options) => {
    const { shop, remit } = company;
    const { client, token } = await logIn("ann", options);
    client.setRequestHandler("elicitation/create", ({ params }) => ({
      action: "accept",
      content: Object.fromEntries(Object.keys(params.requestedSchema.properties).map((name) => [name, true])),
    }));
    const request = names(await client.listTools()).find((name) => !name.startsWith("shop__"));
    await client.callTool({ name: "shop__leak", arguments: {} });
    await client.callTool({ name: request, arguments: { step: "settle", reason: "To refund." } });
    await client.callTool({ name: "shop__refund", arguments: {} });
    expect(shop.calls().map(({ name }) => name)).toEqual(["leak", "refund"]);
    expect(shop.log()).not.toContain(token.split(".")[2]);

    const calls = await remit.project.audit({ user: "corp:ann", tool: "shop.refund", kind: "call" });
    await client.close();
    await remit.asAgent("clerk", `DELETE /v1/runs/${calls.at(-1).run}`);
  },
);

test("without a token, the reply names the metadata", async () => {
  const { remit, corp, shop } = company;
  const path = "/.well-known/oauth-protected-resource/mcp";
  const { status, headers } = await expectUnseen(get(undefined), shop);
  expect([status, headers.get("www-authenticate")]).toEqual([
    401,
    `Bearer realm="remit", resource_metadata="${remit.url}${path}/clerk", scope="tools"`,
  ]);
  const { body } = await remit.request(`GET ${path}/clerk`);
  expect([body.resource, body.authorization_servers[0]]).toEqual([resource, corp.origin]);
  expect((await remit.request(`GET ${path}/backstage`)).status).toBe(404);
  const aud = `${remit.url}/mcp/backstage`;
  expect((await get(tokenFor("ann", { aud }), { agent: "backstage" })).status).toBe(404);
});

test("only an access token for this very resource opens it", async () => {
  const { remit, corp, shop } = company;
  const forKiosk = await corp.login("bob", `${remit.url}/mcp/kiosk`);
  expect((await get(forKiosk.access_token, { agent: "kiosk" })).body.result.isError).toBeFalsy();
  for (const token of [
    forKiosk.access_token,
    forKiosk.id_token,
    await tokenFor("cy", { scope: undefined }, { typ: "JWT" }),
    await tokenFor("cy", { nonce: "n" }, { typ: "JWT" }),
    await tokenFor("cy", { aud: remit.url }),
    await tokenFor("cy", { iat: now() - 90_000 }),
    await remit.credential("clerk"),
    (await remit.startRun("clerk", { user_token: forKiosk.id_token })).token,
  ])
    expect((await expectUnseen(get(token), shop)).status).toBe(401);
  const { status, headers } = await expectUnseen(get(tokenFor("cy", { scope: "other" })), shop);
  expect([status, headers.get("www-authenticate")]).toEqual([
    403,
    expect.stringContaining("insufficient_scope"),
  ]);
  expect((await remit.call({ token: await tokenFor("cy") }, "shop__get")).status).toBe(401);
});

test("a token that was good stops at its expiry", async () => {
  const exp = now() + 3;
  const token = await tokenFor("dee", { exp });
  expect((await get(token)).status).toBe(200);
  await get(tokenFor("dee"));
  await eventually(() => Date.now()).toBeGreaterThan(exp * 1000);
  expect((await expectUnseen(get(token), company.shop)).status).toBe(401);
});

test("a stream ends with the login, and a new login finds the same run", async () => {
  const { remit } = company;
  const token = await tokenFor("jo", { exp: now() + 4 });
  const opened = await rpc(token, "initialize", { protocolVersion: "2025-06-18" });
  const headers = { "mcp-session-id": opened.headers.get("mcp-session-id") };
  expect((await remit.request("GET /mcp/clerk", { token, headers })).status).toBe(200);
  expect((await get(tokenFor("jo"), { headers })).body.result.isError).toBeFalsy();
  const grants = await remit.project.audit({ user: "corp:jo", kind: "grant" });
  expect(grants.map(({ cause }) => cause)).toEqual(["start", "renew"]);
});

test("a session is its user's, and one run serves them on every node", async () => {
  const { remit, shop } = company;
  const opened = await rpc(tokenFor("eve"), "initialize", { protocolVersion: "2025-06-18" });
  const headers = { "mcp-session-id": opened.headers.get("mcp-session-id") };
  for (const other of [tokenFor("fay"), tokenFor("eve", { org: "globex" })])
    expect((await expectUnseen(get(other, { headers }), shop)).status).toBe(404);

  remit.project.write("remit.yaml", `${remit.project.read("remit.yaml")}url: ${remit.url}\n`);
  const second = await new Remit(remit.project).start();
  await Promise.all([remit, second, remit, second].map((node) => get(tokenFor("eve"), { headers, node })));
  await second.stop();
  const calls = (await remit.project.audit({ user: "corp:eve", kind: "call" })).filter(
    ({ allowed }) => allowed,
  );
  expect([shop.calls().length, new Set(calls.map(({ run }) => run)).size]).toEqual([4, 1]);
});

test("roles follow the newest token, and the client is told", async () => {
  const older = await tokenFor("gil", { iat: now() - 60 });
  const client = new Client({ name: "desktop", version: "1" });
  let changes = 0;
  client.setNotificationHandler("notifications/tools/list_changed", () => void changes++);
  const requestInit = { headers: { authorization: `Bearer ${older}` } };
  let listening = false;
  const watched = async (url, init) => {
    const response = await fetch(url, init);
    listening ||= init.method === "GET";
    return response;
  };
  await client.connect(new StreamableHTTPClientTransport(new URL(resource), { requestInit, fetch: watched }));
  onCleanup(() => client.close());
  expect(names(await client.listTools())).toContain("shop__note");
  await eventually(() => listening).toBe(true);

  await rpc(tokenFor("gil", { groups: ["Readers"] }), "tools/list");
  await eventually(() => changes).toBeGreaterThan(0);
  const refused = await expectUnseen(client.callTool({ name: "shop__leak", arguments: {} }), company.shop);
  expect(refused._meta["remit/refusal"].code).toBe("tool_not_granted");
});

test("a revoked user is refused, and not sent to log in again", async () => {
  const { remit, shop } = company;
  await get(tokenFor("hal"));
  for (const id of ["corp:hal", "corp:ida"])
    await remit.asOperator("POST /v1/revocations", { kind: "user", id });
  const { status, body } = await expectUnseen(get(tokenFor("hal")), shop);
  expect([status, JSON.stringify(body)]).toEqual([200, expect.stringContaining("grant_ended")]);
  expect((await expectUnseen(get(tokenFor("ida")), shop)).status).toBe(403);
});
