import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { eventually, expectAllowed, type Grant, Project, Remit } from "../support/index.ts";
import { ON_POSTGRES } from "../support/postgres.ts";
import { agreeAt, KNOWN_CLIENT, startOAuthServers } from "./oauth-servers.ts";
import { allowing, listenOnLoopback } from "./remote.ts";

let world: Awaited<ReturnType<typeof startOAuthServers>>;

beforeAll(async () => {
  world = await startOAuthServers();
});

beforeEach(() => {
  Object.assign(world, {
    lifeSeconds: 3600,
    presented: [],
    refusesAll: false,
    runs: 0,
    duringRefresh: undefined,
  });
});

const projectFor = (spec = {}, env = {}) =>
  new Project(allowing({ notes: { url: world.url, ...spec } }), { env });
const refuseIssuedTokens = () => {
  world.refused = new Set(world.issued);
};

async function logIn(project, onTheWay: (callback: URL) => unknown = () => {}) {
  const command = project.spawn("login", "notes", "--json");
  const closed = once(command.child, "close");
  const page = new URL(JSON.parse(await command.firstLine()).url);
  const callback = await agreeAt(page.href);
  await onTheWay(callback);
  await fetch(callback);
  const [status] = await closed;
  return { status, page, output: command.stdout + command.stderr };
}

describe("remit login", () => {
  test("follows a challenge, registers, and keeps the tokens encrypted and bound to the URL", async () => {
    const project = projectFor();
    expect((await project.cli("doctor")).stdout).toContain("`remit login notes`");
    const { status, page, output } = await logIn(project, async (callback) => {
      expect((await fetch(new URL("?state=other&code=other", callback))).status).toBe(400);
    });
    expect(status, output).toBe(0);
    expect(Object.fromEntries(page.searchParams)).toMatchObject({
      code_challenge_method: "S256",
      resource: world.url,
    });
    await project.succeed("doctor");

    expect(world.issued).toHaveLength(2);
    for (const token of world.issued) expect(project.stored() + output).not.toContain(token);
    if (process.platform !== "win32" && !ON_POSTGRES)
      expect(statSync(join(project.state, "master.key")).mode & 0o777).toBe(0o600);

    const seen = [];
    const other = await listenOnLoopback((request, response) =>
      response.end(String(seen.push(request.headers))),
    );
    project.write("remit.yaml", allowing({ notes: { url: `${other.origin}/mcp` } }));
    expect((await project.cli("doctor")).stdout).toContain("for another URL");
    expect(seen).toEqual([]);
  });

  test("uses a configured client and REMIT_MASTER_KEY", async () => {
    const oauth = { scopes: ["notes"], client_id: KNOWN_CLIENT.client_id, client_secret: "${SECRET}" };
    const newKey = () => randomBytes(32).toString("base64");
    const project = projectFor({ oauth }, { SECRET: KNOWN_CLIENT.client_secret, REMIT_MASTER_KEY: newKey() });
    const { status, page, output } = await logIn(project);
    expect(status, output).toBe(0);
    expect(page.searchParams.get("client_id")).toBe("known");
    refuseIssuedTokens();
    await project.succeed("doctor");
    expect(world.presented).toHaveLength(1);
    expect(existsSync(join(project.state, "master.key"))).toBe(false);

    project.env.REMIT_MASTER_KEY = newKey();
    expect((await project.cli("doctor")).stderr).toContain("under another master key");
    project.env.REMIT_MASTER_KEY = "short";
    expect(await project.cli("login", "notes")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("32 bytes"),
    });
  });

  test.each([
    ["names another issuer", (query) => query.set("iss", "http://127.0.0.1:1")],
    ["names no issuer", (query) => query.delete("iss")],
    ["has no code", (query) => query.delete("code")],
  ])("refuses an answer that %s", async (_what, change) => {
    const before = world.issued.length;
    const { status, output } = await logIn(projectFor(), ({ searchParams }) => change(searchParams));
    expect(status).toBe(1);
    expect(output).toContain("The login to notes failed");
    expect(world.issued).toHaveLength(before);
  });

  test("explains a server that takes no login", async () => {
    const project = projectFor({ headers: { Authorization: "Bearer abcdefgh" } });
    expect(await project.cli("login", "notes")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("takes no login"),
    });
    expect((await project.cli("login", "note")).stderr).toContain('Did you mean "notes"?');
  });
});

describe("two processes with one login", () => {
  let project: Project;
  let nodes: Remit[];
  let grant: Grant;
  const call = (node = nodes[0]) => node.call(grant, "notes__work");
  const burst = () =>
    Promise.all(nodes.flatMap((node) => Array.from({ length: 20 }, () => expectAllowed(call(node)))));

  async function logInAgain() {
    expect((await logIn(project)).status).toBe(0);
    for (const node of nodes) await eventually(async () => (await call(node)).result.isError).toBeFalsy();
  }

  beforeAll(async () => {
    project = projectFor({ oauth: true });
    await logIn(project);
    nodes = [await new Remit(project).start(), await new Remit(project).start()];
    grant = await nodes[0].startRun("worker", { user: "u0" });
  });

  test("a rejected token causes one refresh for 40 calls, and each runs once", async () => {
    await burst();
    world.duringRefresh = () => sleep(200);
    for (const round of [1, 2, 3]) {
      refuseIssuedTokens();
      await burst();
      expect(new Set(world.presented).size).toBe(round);
      expect(world.presented).toHaveLength(round);
    }
    expect(world.runs).toBe(160);
  });

  test("an expired token causes one refresh for 40 calls", async () => {
    world.lifeSeconds = 1;
    await logIn(project);
    world.lifeSeconds = 3600;
    await sleep(1100);
    await burst();
    expect(world.presented).toHaveLength(1);
  });

  test("no token reaches a result, a log or the journal", async () => {
    const { content } = await expectAllowed(call());
    expect(content[0].text).toBe("called with [redacted]");
    const outputs = JSON.stringify([await project.audit(), nodes.map(({ process }) => process.stderr)]);
    for (const token of world.issued) expect(outputs).not.toContain(token);
  });

  test("a 401 after a refresh is not retried", async () => {
    world.refusesAll = true;
    const { refusal, result } = await call();
    expect(refusal.code).toBe("upstream_unavailable");
    expect(result.content[0].text).toContain("`remit login notes`");
    expect(world.presented).toHaveLength(1);
  });

  test("the login outlasts an authorization server that is down", async () => {
    const { server, stop, origin } = world.issuer;
    stop();
    refuseIssuedTokens();
    expect((await call()).refusal.code).toBe("upstream_unavailable");
    await once(server.listen(Number(new URL(origin).port), "127.0.0.1"), "listening");
    await expectAllowed(call());
  });

  test("a refresh token whose answer was lost is not presented again", async () => {
    world.duringRefresh = () => world.issuer.server.closeAllConnections();
    refuseIssuedTokens();
    for (const node of [...nodes, ...nodes])
      expect((await call(node)).result.content[0].text).toContain("needs a login");
    expect(world).toMatchObject({ presented: [expect.any(String)], runs: 0 });
    await logInAgain();
  });

  test("remit logout reaches running processes", async () => {
    await project.succeed("logout", "notes");
    for (const node of nodes)
      await eventually(async () => (await call(node)).result.content[0].text).toContain("needs a login");
    expect((await project.cli("logout", "notes")).status).toBe(1);
  });
});
