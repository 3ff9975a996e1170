import { once } from "node:events";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { agreeAt, startOAuthServers } from "../e2e/oauth-servers.ts";
import { allowing } from "../e2e/remote.ts";
import { eventually, expectAllowed, Project, Remit } from "../support/index.ts";
import { expectNowhere } from "./canaries.ts";

let world: Awaited<ReturnType<typeof startOAuthServers>>;
let project: Project;
let remit: Remit;

async function logIn(account: string, ...options: string[]) {
  world.account = account;
  const command = project.spawn("login", "notes", "--json", ...options);
  const closed = once(command.child, "close");
  await fetch(await agreeAt(JSON.parse(await command.firstLine()).url));
  expect((await closed)[0], command.stderr).toBe(0);
}

const work = async (agent: string, person: object) =>
  remit.call(await remit.startRun(agent, person), "notes__work");

beforeAll(async () => {
  world = await startOAuthServers();
  const config = JSON.parse(allowing({ notes: { url: world.url, oauth: { per: "user" } } }));
  config.users.u0.tenant = "acme";
  config.agents.kiosk = { ...config.agents.worker, users: { asserted: true, roles: ["staff"] } };
  project = new Project(JSON.stringify(config));
  await logIn("ana", "--user", "u0");
  await logIn("bo", "--user", "guest", "--tenant", "north");
  await project.succeed("pin", "--user", "u0");
  remit = await new Remit(project).start();
});

beforeEach(() => void Object.assign(world, { callers: [] }));

test("a login or a pin without a user is refused with what to add", async () => {
  expect(await project.cli("login", "notes")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("remit login notes --user USER"),
  });
  expect(await project.cli("pin")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("--user USER"),
  });
});

test("each user's calls carry their own login", async () => {
  await expectAllowed(work("worker", { user: "u0" }));
  const { content } = await expectAllowed(work("kiosk", { user: "guest", tenant: "north" }));
  expect(content[0].text).toBe("called with [redacted]");
  expect(world.callers).toEqual(["ana", "bo"]);
});

test.each([
  ["worker", { user: "u1" }, "`remit login notes --user u1`"],
  ["kiosk", { user: "guest", tenant: "south" }, "`remit login notes --user guest --tenant south`"],
  ["kiosk", { user: "o'neil;x" }, "`remit login notes --user 'o'\\''neil;x'`"],
])("%s for %o, who has none, is told the command", async (agent, person, command) => {
  const { refusal, result } = await work(agent, person);
  expect(refusal.code).toBe("upstream_unavailable");
  expect(result.content[0].text).toContain(command);
  expect(world.callers).toEqual([]);
});

test("a login to another account gets a new session", async () => {
  world.greeted = [];
  await logIn("cy", "--user", "u0");
  await eventually(() => work("worker", { user: "u0" }).then(() => world.callers.at(-1))).toBe("cy");
  expect(world.greeted).toEqual(["cy"]);
});

test("one user's logout reaches their open session, and nobody else's", async () => {
  await project.succeed("logout", "notes", "--user", "u0");
  await eventually(async () => (await work("worker", { user: "u0" })).text).toContain(
    "--user u0 --tenant acme",
  );
  world.callers = [];
  await expectAllowed(work("kiosk", { user: "guest", tenant: "north" }));
  expect(world.callers).toEqual(["bo"]);
  await expectNowhere(remit, world.issued);
});
