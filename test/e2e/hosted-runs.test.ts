import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, expectAllowed, expectRefused, tempFolder } from "../support/index.ts";
import { hostStateless, hostV1, hostV2, RawLines } from "../support/stdio.ts";
import { desk, deskProject, WORKFLOW } from "./hosted-desk.ts";

const reading = (rule = "{}", step = "") => `steps: { work: { ${step} allow: { desk.read: ${rule} } } }`;
const read = (hosted) => hosted.call("desk__read");

test("the grant renews itself while the client is quiet, and the list does not change", async () => {
  const project = deskProject(reading("{}", "ttl: 2s,"));
  const hosted = await hostV1(project, "helper");
  await expectAllowed(read(hosted));
  await eventually(async () => (await project.audit({ kind: "grant" })).length).toBeGreaterThan(2);
  await expectAllowed(read(hosted));
  const calls = await project.audit({ kind: "call" });
  expect(new Set(calls.map(({ run }) => run)).size).toBe(1);
  expect(new Set(calls.map(({ grant }) => grant)).size).toBe(2);
  expect(hosted.listChanges).toBe(0);
});

test("a reconnect resets no meter; another folder or input is another run; `remit reset` ends one", async () => {
  const project = deskProject(`inputs: [topic]\n${reading("{ calls: 1 }")}`);
  const about = (topic, cwd?) => hostV2(project, "helper", { args: ["--input", `topic=${topic}`], cwd });
  const first = await about("a");
  await expectAllowed(read(first));
  await first.client.close();
  const [again, otherInput, elsewhere] = await Promise.all([
    about("a"),
    about("b"),
    about("a", tempFolder()),
  ]);
  await expectRefused(read(again), "budget_exceeded", desk);
  await expectAllowed(read(otherInput));
  await expectAllowed(read(elsewhere));

  expect(JSON.parse(await project.succeed("reset", "--json")).ended).toHaveLength(2);
  await expectAllowed(read(again));
  await expectRefused(read(elsewhere), "budget_exceeded", desk);
  expect(await project.cli("reset", "run_none")).toMatchObject({
    stderr: expect.stringContaining("no hosted run run_none"),
  });
});

test("clients that start together share one run and its meters, across renewals", async () => {
  const project = deskProject(reading("{ calls: 60 }", "ttl: 2s,"));
  await project.succeed("pin");
  const clients = await Promise.all([hostV1, hostStateless].map((host) => host(project, "helper")));
  const codes = await Promise.all(
    clients.map(async (hosted) => {
      const seen = [];
      for (let count = 0; count < 40; count++, await sleep(60)) seen.push((await read(hosted)).refusal?.code);
      return seen;
    }),
  );
  expect(codes.flat().filter(Boolean)).toEqual(Array(20).fill("budget_exceeded"));
  expect(desk.calls()).toHaveLength(60);
});

test("a step that one client enters is the other's too", async () => {
  const project = deskProject(WORKFLOW);
  const one = await hostV1(project, "helper");
  const other = await hostV2(project, "helper");
  await expectAllowed(one.request("dig"));
  await eventually(() => other.listChanges).toBeGreaterThan(0);
  expect(await other.tools()).toContain("desk__search");
});

test("a run ends once no client has been connected for `idle`", async () => {
  const project = deskProject(`idle: 1s\n${reading("{ calls: 1 }", "ttl: 1s,")}`);
  const first = await hostV1(project, "helper");
  await expectAllowed(read(first));
  await sleep(2100);
  await expectRefused(read(first), "budget_exceeded", desk);
  await first.client.close();
  await sleep(2100);
  await expectAllowed(read(await hostV1(project, "helper")));
});

test.each([
  ["user", "ada", hostV1],
  ["server", "desk", hostV2],
  ["agent", "helper", hostStateless],
])("revoking the %s empties the list and refuses calls, until it is restored", async (kind, id, host) => {
  const project = deskProject(reading());
  const hosted = await host(project, "helper");
  await expectAllowed(read(hosted));
  await project.succeed("revoke", kind, id);
  const { message } = await expectRefused(
    read(hosted),
    kind === "server" ? "server_revoked" : "grant_ended",
    desk,
  );
  expect(message).toMatch(/revoked/);
  await eventually(() => hosted.listChanges).toBe(1);
  expect(await hosted.tools()).toEqual([]);
  await project.succeed("restore", kind, id);
  await expectAllowed(read(hosted));
  await eventually(() => hosted.listChanges).toBe(2);
  expect(await hosted.tools()).toEqual(["desk__read"]);
});

test.each(["run", "grant"])("a reconnect does not get round a revoked %s", async (kind) => {
  const project = deskProject(reading());
  const first = await new RawLines(project, "--agent", "helper").greet();
  await expectAllowed(read(first));
  await first.end();
  const [call] = await project.audit({ kind: "call" });
  await project.succeed("revoke", kind, call[kind]);
  const second = await new RawLines(project, "--agent", "helper").greet();
  await expectRefused(read(second), "grant_ended", desk);
  await project.succeed("restore", kind, call[kind]);
  await expectAllowed(read(second));
});

test("a run follows an edit of the file at the next start, and keeps its meters", async () => {
  const project = deskProject(reading("{ calls: 1 }"));
  const first = await hostV1(project, "helper");
  await expectAllowed(read(first));
  await first.client.close();
  project.write("remit.yaml", project.read("remit.yaml").replace("allow: {", "allow: { desk.search: {},"));
  const second = await hostV1(project, "helper");
  expect(await second.tools()).toEqual(["desk__read", "desk__search"]);
  await expectRefused(read(second), "budget_exceeded", desk);
});
