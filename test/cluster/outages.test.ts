// A node whose database goes away, falls silent or loses an answer.
import { beforeAll, expect, test } from "vitest";
import { eventually, expectAllowed, expectProblem, expectUnseen, type Remit } from "../support/index.ts";
import { Link, newProject, shop, startNode } from "./support.ts";

const project = newProject();
let link: Link;
let node: Remit;

beforeAll(async () => {
  link = await Link.to(project.env.REMIT_DATABASE_URL);
  node = await startNode(project, { REMIT_DATABASE_URL: link.url });
});

const acting = async () => node.enterStep(await node.startRun("clerk", { user: "ana" }), "act");

async function expectUnavailable(grant, name = "get") {
  const { refusal, text } = await expectUnseen(node.call(grant, name), shop);
  expect(refusal?.code, text).toBe("store_unavailable");
  expect(text).toContain("did not send it");
}

test.each(["away", "silent"])(
  "with the database %s all is refused, and service resumes by itself",
  async (mode) => {
    const [grant, unseen] = [await acting(), await acting()];
    await expectAllowed(node.call(grant, "get"));
    // Fills the pool with connections, all of which will be dead.
    await Promise.all(Array.from({ length: 16 }, acting));

    link.become(mode);
    await Promise.all(Array.from({ length: 20 }, (_, n) => expectUnavailable(grant, n % 2 ? "get" : "send")));
    // If each waited for a time-out, these would outlast the test.
    for (let n = 0; n < 40; n++) await expectUnavailable(grant);
    const { text } = await expectUnseen(node.call(unseen, "get"), shop);
    expect(text).toContain("store_unavailable");
    const problem = await expectProblem(node.asAgent("clerk", "POST /v1/runs", { user: "ana" }), 503);
    expect(problem.code).toBe("store_unavailable");

    link.become("up");
    await eventually(async () => (await node.call(grant, "get")).refusal).toBeUndefined();
    await Promise.all(Array.from({ length: 16 }, acting));
    await expectAllowed(node.call(unseen, "send"));
    expect(shop.calls()).toHaveLength(3);
  },
);

test("a call whose commit was not confirmed is not sent, and stays charged", async () => {
  const grant = await acting();
  await expectAllowed(node.call(grant, "get"));
  link.loseAnswerTo = "tool:shop.send";
  await expectUnavailable(grant, "send");
  await Promise.all(Array.from({ length: 10 }, () => node.call(grant, "send")));
  expect(shop.calls().filter(({ name }) => name === "send")).toHaveLength(9);
});

test("an outcome whose commit was not confirmed is recorded once", async () => {
  const grant = await acting();
  link.loseAnswerTo = '"kind":"outcome"';
  await expectAllowed(node.call(grant, "get"));
  await eventually(() => link.loseAnswerTo).toBeUndefined();
  await eventually(async () => (await node.call(grant, "secret")).refusal).toBeUndefined();
  expect(await project.audit({ run: grant.run, kind: "outcome", tool: "shop.get" })).toHaveLength(1);
  await project.succeed("audit", "verify");
});

test("a node stops when asked while the database is silent", async () => {
  link.become("silent");
  await node.stop();
  expect(node.process.child.signalCode).toBeNull();
});
