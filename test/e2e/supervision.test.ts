import { describe, expect, test } from "vitest";
import { eventually, expectAllowed, expectRefused, Project, Remit, serve, tool } from "../support/index.ts";
import { launch, newFixture, pidsOf, running, stubborn } from "./processes.ts";
import { allowing } from "./remote.ts";

const start = (remit, user = "u0") => remit.startRun("worker", { user });

describe("failure", () => {
  test("with one server dead and one hanging, the healthy one is listed and the others are named", async () => {
    const fixture = newFixture();
    const project = new Project(
      allowing({ good: launch(fixture), dead: launch(fixture), stuck: launch(fixture) }),
    );
    await project.succeed("pin");
    const stuck = { command: "node", args: ["-e", "process.stdin.resume()"], timeout: "1s" };
    project.write(
      "remit.yaml",
      allowing({ good: launch(fixture), dead: { command: "no-such-program" }, stuck }),
    );
    const remit = await new Remit(project).start();
    const grant = await start(remit);
    expect(await remit.tools(grant)).toHaveProperty("good__work");
    for (const server of ["dead", "stuck"])
      await expectRefused(remit.call(grant, `${server}__work`), "upstream_unavailable", fixture);
    await expectAllowed(remit.call(grant, "good__work"));
    expect(remit.process.stderr).toMatch(/server dead cannot be started.*"no-such-program" on the PATH /);
    expect(remit.process.stderr).toContain("server stuck did not answer within 1 second");
  });

  test("a server that keeps crashing is restarted ever more slowly, while another answers", async () => {
    const [flaky, good] = [newFixture({ crash: true }), newFixture()];
    const remit = await serve(allowing({ flaky: launch(flaky), good: launch(good) }));
    const grant = await start(remit);
    const crashes = [];
    await eventually(async () => {
      const askedAt = Date.now();
      if ((await remit.call(grant, "flaky__work")).refusal.code === "outcome_unknown")
        crashes.push({ askedAt, answeredAt: Date.now() });
      await expectAllowed(remit.call(grant, "good__work"));
      return crashes.length;
    }).toBe(5);
    // The waits before the last two starts are at least 500 and 1000 ms.
    expect(crashes[4].answeredAt - crashes[2].askedAt).toBeGreaterThanOrEqual(1500);
    expect(flaky.calls()).toHaveLength(5);
    flaky.rewrite({ tools: { work: tool() } });
    await eventually(async () => (await remit.call(grant, "flaky__work")).result.isError).toBeFalsy();
  });
});

test("arguments arrive unchanged, the environment is clean, and a secret in either is never printed", async () => {
  const fixture = newFixture();
  const odd = ["two words", "a&b", '"quoted"', "$HOME", "文件"];
  const wrapper = `const [secret, file, ...rest] = process.argv.slice(1);
    console.error("got", secret, process.env.GIVEN, JSON.stringify(rest.splice(2)));
    process.argv = ["node", file, ...rest];
    import(require("node:url").pathToFileURL(file));`;
  const args = ["-e", wrapper, "${ONE}", ...JSON.parse(fixture.args), ...odd];
  const env = { ONE: "canary-in-args-41d8", TWO: "canary-in-env-77b2", OTHER: "not for servers" };
  const remit = await serve(allowing({ local: { command: "node", args, env: { GIVEN: "${TWO}" } } }), {
    env,
  });
  await eventually(() => remit.process.stderr).toContain(
    `local: got [redacted] [redacted] ${JSON.stringify(odd)}`,
  );
  expect(remit.process.stdout + remit.process.stderr).not.toContain("canary");
  const names = Object.keys(fixture.processes()[0].env);
  expect(names).toEqual(expect.arrayContaining(["GIVEN", "PATH"]));
  expect(names.filter((name) => name in env || name.startsWith("REMIT_"))).toEqual([]);
});

describe.skipIf(process.platform === "win32")("processes", () => {
  test("100 requests of 10 users stay within the pool, share no process, and leave none once idle", async () => {
    const fixture = newFixture();
    const remit = await serve(
      allowing({ local: launch(fixture) }, { upstream_processes: 3, upstream_idle_seconds: 2 }),
    );
    for (let user = 0; user < 10; user++) {
      const grant = await start(remit, `u${user}`);
      for (let call = 0; call < 10; call++)
        await expectAllowed(remit.call(grant, "local__work", {}, { user }));
      expect(running(pidsOf(fixture)).length).toBeLessThanOrEqual(3);
    }
    const calls = fixture.messages().filter(({ method }) => method === "tools/call");
    const distinct = (key) => new Set(calls.map(key)).size;
    expect(distinct(({ pid, params }) => `${pid} ${params._meta.user}`)).toBe(distinct(({ pid }) => pid));
    await eventually(() => running(pidsOf(fixture))).toEqual([]);
    await expectAllowed(remit.call(await start(remit), "local__work"));
  });

  test("a pool whose processes are all busy refuses at once, and names its setting", async () => {
    const fixture = newFixture({ hang: true });
    const remit = await serve(allowing({ local: launch(fixture) }, { upstream_processes: 1 }));
    remit.call(await start(remit), "local__work").catch(() => {});
    await eventually(() => fixture.calls()).toHaveLength(1);
    const { message } = await expectRefused(
      remit.call(await start(remit, "u1"), "local__work"),
      "upstream_unavailable",
      fixture,
    );
    expect(message).toContain("limits.upstream_processes");
    await remit.stop("SIGKILL");
  });

  test.each(["SIGTERM", "SIGKILL"] as const)(
    "after %s, no stubborn child or grandchild is left",
    async (signal) => {
      const { spec, pids } = stubborn();
      const remit = await serve(allowing({ local: spec }));
      await expectAllowed(remit.call(await start(remit), "local__work"));
      expect(running(pids())).toHaveLength(3);
      await remit.stop(signal);
      await eventually(() => running(pids())).toEqual([]);
    },
  );
});
