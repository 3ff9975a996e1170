import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { allowing } from "../e2e/remote.ts";
import { expectAllowed, Project, Remit } from "../support/index.ts";
import { expectNowhere } from "./canaries.ts";
import { CLIENT_SECRET, startTokenServers } from "./token-servers.ts";

const PARTNER = "https://partner.example.com";
let world: Awaited<ReturnType<typeof startTokenServers>>;
let remit: Remit;
let unpinned: Awaited<ReturnType<Project["cli"]>>;
const userTokens = [];

async function runFor(user: string, issuer?: string) {
  const user_token = await world.userToken(user, issuer);
  userTokens.push(user_token);
  return remit.startRun("worker", { user_token });
}

beforeAll(async () => {
  world = await startTokenServers();
  const client = { token_url: `${world.issuer}/token`, client_id: "remit", client_secret: "${CLIENT}" };
  const { url } = world;
  const config = JSON.parse(
    allowing({
      crm: {
        url,
        tools: { look: { effect: "read" }, work: { effect: "write" } },
        client_credentials: { ...client, scopes: ["read"] },
        writes: { client_credentials: { ...client, scopes: ["write"] } },
      },
      desk: { url, token_exchange: { ...client, issuer: "corp" } },
      wrong: { url, client_credentials: { ...client, client_secret: "canary-wrong-secret" } },
    }),
  );
  const users = { audience: "portal", keys: [world.publicKey], default_roles: ["staff"] };
  config.identity = {
    users: { corp: { ...users, issuer: world.issuer }, partner: { ...users, issuer: PARTNER } },
  };
  config.secrets = { CLIENT: { file: "client.txt" } };
  config.agents.kiosk = { ...config.agents.worker, users: { asserted: true, roles: ["staff"] } };
  config.budgets.one = { ...config.budgets.work, writes: { run: 1 } };
  config.agents.kiosk.budget = "one";
  const project = new Project(JSON.stringify(config), { files: { "client.txt": `${CLIENT_SECRET}\n` } });
  unpinned = await project.cli("doctor", "--json");
  project.env.REMIT_USER_TOKEN = await world.userToken("ana");
  await project.cli("pin", "--user", "ana");
  delete project.env.REMIT_USER_TOKEN;
  remit = await new Remit(project).start();
  await expectAllowed(remit.call(await runFor("ana"), "crm__work"));
});

beforeEach(() => void Object.assign(world, { calls: [], asked: [], lifeSeconds: 3600 }));

test("doctor says what each kind lacks", () => {
  const codes = JSON.parse(unpinned.stdout).servers.map(({ findings }) => findings.map(({ code }) => code));
  expect(codes).toEqual([[], ["user_needed"], ["no_token"]]);
  expect(unpinned.stdout).not.toContain("canary");
});

test("reads and writes have their own tokens, which are reused and masked", async () => {
  const grant = await runFor("bo");
  for (const name of ["crm__look", "crm__work", "crm__look"])
    expect((await expectAllowed(remit.call(grant, name))).content[0].text).toBe("called with [redacted]");
  expect(world.calls).toEqual(["client:read", "client:write", "client:read"]);
  expect(world.asked).toEqual([]);
});

test("twenty calls with a rejected token, or an expired one, cause one request", async () => {
  const grant = await runFor("bo");
  const twenty = () =>
    Promise.all(Array.from({ length: 20 }, () => expectAllowed(remit.call(grant, "crm__look"))));
  Object.assign(world, { refused: new Set(world.issued), lifeSeconds: 4 });
  await twenty();
  expect(world.asked).toHaveLength(1);
  world.lifeSeconds = 3600;
  await sleep(3700);
  await twenty();
  expect(world.asked).toHaveLength(2);
  expect(world.calls).toHaveLength(40);
});

test("each run's user is exchanged for once, and no session sees two identities", async () => {
  const grants = await Promise.all([runFor("ana"), runFor("bo")]);
  const calls = Array.from({ length: 10 }, (_, index) =>
    expectAllowed(remit.call(grants[index % 2], "desk__work")),
  );
  for (const { content } of await Promise.all(calls)) expect(content[0].text).toBe("called with [redacted]");
  expect(world.calls.sort()).toEqual([...Array(5).fill("ana"), ...Array(5).fill("bo")]);
  expect(world.asked).toHaveLength(2);
  expect(new Set([...world.sessions.values()].map(({ size }) => size))).toEqual(new Set([1]));
});

test("a run without a token gets nobody else's, and its refused call costs nothing", async () => {
  const grant = await remit.startRun("kiosk", { user: "ana" });
  const { refusal, text } = await remit.call(grant, "desk__work");
  expect(refusal.code).toBe("upstream_unavailable");
  expect(text).toContain("needs the user's own token");
  expect([...world.calls, ...world.asked]).toEqual([]);
  expect(await remit.project.audit({ run: grant.run, kind: "call" })).toMatchObject([{ allowed: false }]);
  await expectAllowed(remit.call(grant, "crm__work"));
});

test("another issuer's token is not shown to the endpoint", async () => {
  const { text } = await remit.call(await runFor("ana", PARTNER), "desk__work");
  expect(text).toContain("takes none from this user's issuer");
  expect([...world.calls, ...world.asked]).toEqual([]);
});

test("a refused exchange gives its code alone, and holds up no other user", async () => {
  const barred = await runFor("barred");
  for (let attempt = 0; attempt < 3; attempt++) {
    const { result } = await remit.call(barred, "desk__work");
    expect(result.content[0].text).toMatch(/its token endpoint answered invalid_grant\.$/);
  }
  await expectAllowed(remit.call(await runFor("cy"), "desk__work"));
  expect(world.calls).toEqual(["cy"]);
});

test("no secret or token is written anywhere", () =>
  expectNowhere(remit, [CLIENT_SECRET, "canary-wrong-secret", ...world.issued, ...userTokens]));
