import { beforeEach, describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectParked,
  expectRefused,
  Fixture,
  readPlan,
  serve,
  tool,
} from "../support/index.ts";
import { confirm, Directory, DOC_TYPE, doc, json, recordOf, strings } from "./records.ts";

const DOCS = [
  ..."mine also cached shared edited".split(" ").map((id) => doc(id)),
  doc("theirs", { owner: "bo" }),
  doc("ownerless", { owner: undefined }),
  doc("blank", { owner: "" }),
  doc("two-owners", { owner: ["ana", "bo"] }),
  doc("foreign", { tenant: "other" }),
  doc("martian", { environment: "mars" }),
  doc("live", { environment: "production" }),
  doc("mine", { asked: "alias" }),
  doc("tagged", { tags: ["hold"] }),
  doc("untagged", { tags: undefined }),
  doc("counted", { state: "counted" }),
  doc("masked", { state: "masked" }),
];
const selections = {
  own: ["mine", "also"],
  mixed: ["mine", "theirs"],
  counted: ["counted"],
  masked: ["masked"],
};
const records = Object.fromEntries(Object.entries(selections).map(([name, ids]) => [name, { ids }]));
const directory = new Directory(DOCS);
const docs = new Fixture({
  tools: {
    read: tool({ id: "string" }),
    read_many: tool({ ids: strings }),
    peek: tool({ id: "string" }),
    edit: tool({ id: "string" }),
    publish: tool({ id: "string" }),
    select: tool({ folder: "string" }, { records }),
    purge: tool({ "folder?": "string", "ids?": strings }, json({ done: true })),
  },
});
const remit = await serve(
  `
version: 1
name: objects
environment: staging
limits: { objects_per_call: 3 }
servers:
  docs:
    command: node
    args: ${docs.args}
    prefix: false
    isolation: shared
    tools:
      read: { effect: read, objects: { id: Doc } }
      read_many: { effect: read, objects: { ids: Doc } }
      peek: { effect: read, objects: { id: Fleeting } }
      edit: { effect: write, objects: { id: Doc } }
      publish: { effect: write, objects: { id: Doc } }
      select: { effect: read }
      purge:
        effect: write
        objects: { ids: { type: Doc, optional: true } }
        filter: [folder]
        preview: { tool: select, ids: ids, send: { ids: ids } }
  directory: ${directory.server}
objects:
  Doc: ${DOC_TYPE}
    cache: 1h
  Fleeting: ${DOC_TYPE}
    cache: 50ms
policies: { tool: [docs.cedar] }
roles: { staff: [docs.*] }
users: { ana: { roles: [staff], tenant: acme }, bo: { roles: [staff], tenant: acme }, nomad: { roles: [staff] } }
budgets: { all: { writes: { run: 9 } } }
agents:
  clerk:
    budget: all
    steps:
      work: { allow: { docs.*: {}, docs.publish: { approval: confirm }, docs.purge: { approval: confirm } } }
`,
  {
    files: {
      "docs.cedar": `permit (principal, action, resource) when { resource is Tool || resource.owner == principal.id };
forbid (principal, action, resource is Doc) when { resource.tags.contains("hold") };
forbid (principal, action in Action::"write", resource) when { context.environment == "production" };
@mask("a") permit (principal, action == Action::"docs.purge", resource is Tool);
@mask("b") permit (principal, action, resource is Doc) when { resource.state == "masked" };
@calls("1") permit (principal, action, resource is Doc) when { resource.state == "counted" };
`,
    },
  },
);
const start = (user = "ana") => remit.startRun("clerk", { user });
const denied = (pending) => expectRefused(pending, "policy_denied", docs);
const change = (id, more) => directory.hold([...DOCS, doc(id, more)]);
beforeEach(() => directory.hold(DOCS));

test("the owner may read; the look-up is recorded, and its tool stays out of reach", async () => {
  const grant = await start();
  await expectAllowed(remit.call(grant, "read", { id: "mine" }));
  const [lookUp, call] = await remit.project.audit({ run: grant.run, kind: "call" });
  expect(lookUp).toMatchObject({ tool: "directory.describe", allowed: true, lookup_for: call.decision });
  expect(call.policies).toMatchObject([{ type: "Doc", id: "mine" }]);
  await expectRefused(
    remit.call(grant, "directory__describe", { id: "mine" }),
    "tool_not_granted",
    directory,
  );
});

test("every way in which an object fails looks alike to the model, and differs in the journal", async () => {
  const reasons = {
    theirs: "no policy permits it",
    absent: "the look-up failed",
    ownerless: "its owner is missing",
    blank: "its owner is missing",
    "two-owners": "its owner is missing",
    untagged: "its tags is missing",
    tagged: "tool layer",
    foreign: "another tenant",
    martian: "its environment is unknown",
    alias: "another object",
  };
  const grant = await start();
  for (const id of Object.keys(reasons)) {
    const { message } = await denied(remit.call(grant, "read", { id }));
    expect(message).toBe(`Refused: policy does not allow this call on the Doc "${id}".`);
  }
  const refused = await remit.project.audit({ run: grant.run, code: "policy_denied" });
  expect(refused.map(({ reason }) => reason)).toEqual(
    Object.values(reasons).map((part) => expect.stringContaining(part)),
  );
});

test("a user without a tenant gets no tenant's object", async () => {
  change("mine", { owner: "nomad" });
  const refusal = await denied(remit.call(await start("nomad"), "read", { id: "mine" }));
  expect((await recordOf(remit, refusal)).reason).toContain("another tenant");
});

test("an object's environment counts before the deployment's", async () => {
  const grant = await start();
  await expectAllowed(remit.call(grant, "edit", { id: "mine" }));
  await expectAllowed(remit.call(grant, "read", { id: "live" }));
  await denied(remit.call(grant, "edit", { id: "live" }));
});

test.each(["*", "mi%", "min?", "", " mine", "mine\n", "mi\u200bne"])("%j is no id", async (id) => {
  await expectRefused(remit.call(await start(), "read", { id }), "argument_not_allowed", docs);
  expect(directory.asked()).toEqual([]);
});

test("each object of a list must pass, and there is a limit to them", async () => {
  const grant = await start();
  const read = (...ids) => remit.call(grant, "read_many", { ids });
  await expectAllowed(read("mine", "also"));
  await denied(read("mine", "theirs"));
  await expectRefused(read(), "argument_not_allowed", docs);
  expect((await expectRefused(read("a", "b", "c", "d"), "invalid_arguments", docs)).message).toContain(
    "objects_per_call",
  );
});

describe("look-ups", () => {
  test("reads share one, but not between users", async () => {
    const grant = await start();
    await Promise.all([1, 2, 3].map(() => expectAllowed(remit.call(grant, "read", { id: "shared" }))));
    await expectAllowed(remit.call(await start(), "read", { id: "shared" }));
    expect(directory.asked()).toEqual(["shared"]);
    await denied(remit.call(await start("bo"), "read", { id: "shared" }));
    expect(directory.asked()).toEqual(["shared", "shared"]);
  });

  test("a write looks afresh, and what was known before it is forgotten", async () => {
    const grant = await start();
    await expectAllowed(remit.call(grant, "edit", { id: "cached" }));
    await expectAllowed(remit.call(grant, "read", { id: "cached" }));
    change("cached", { owner: "bo" });
    await expectAllowed(remit.call(grant, "read", { id: "cached" }));
    await denied(remit.call(grant, "edit", { id: "cached" }));
    await denied(remit.call(grant, "read", { id: "cached" }));
  });

  test("reads see a change once `cache` has passed", async () => {
    const grant = await start();
    await expectAllowed(remit.call(grant, "peek", { id: "mine" }));
    change("mine", { owner: "bo" });
    await eventually(async () => (await remit.call(grant, "peek", { id: "mine" })).refusal?.code).toBe(
      "policy_denied",
    );
  });

  test("a failure is not remembered", async () => {
    const grant = await start();
    await denied(remit.call(grant, "read", { id: "new" }));
    change("new");
    await expectAllowed(remit.call(grant, "read", { id: "new" }));
  });
});

describe("plans", () => {
  test("hold the attributes, and run if those stay", async () => {
    const grant = await start();
    const plan = await expectParked(remit.call(grant, "publish", { id: "edited" }), docs);
    expect(await readPlan(remit, grant, plan)).toMatchObject({
      binds: ["arguments", "attributes"],
      attributes: [{ type: "Doc", id: "edited", attributes: { state: "draft" } }],
    });
    await confirm(remit, grant, plan);
    change("edited", { title: "no attribute" });
    await expectAllowed(remit.call(grant, "publish", { id: "edited" }));
  });

  test("are void if one changes, though policy would still allow the call", async () => {
    const grant = await start();
    await confirm(remit, grant, await expectParked(remit.call(grant, "publish", { id: "edited" }), docs));
    change("edited", { state: "final" });
    await expectRefused(remit.call(grant, "publish", { id: "edited" }), "plan_changed", docs);
  });
});

describe("the objects that a preview selects", () => {
  const purged = () => docs.calls().filter(({ name }) => name === "purge");
  const purge = (grant, folder) => remit.call(grant, "purge", { folder });

  test("are sent once approved", async () => {
    const grant = await start();
    await confirm(remit, grant, (await purge(grant, "own")).refusal.plan);
    await expectAllowed(purge(grant, "own"));
    expect(purged()).toEqual([{ name: "purge", arguments: { ids: ["also", "mine"] } }]);
  });

  test("are judged, and the refusal does not name them", async () => {
    const { refusal, text } = await purge(await start(), "mixed");
    expect(refusal.code).toBe("policy_denied");
    expect(text).not.toContain("theirs");
    expect((await recordOf(remit, refusal)).policies).toMatchObject([{ id: "theirs" }]);
    expect(purged()).toEqual([]);
  });

  test("join the plan with their attributes", async () => {
    const grant = await start();
    await confirm(remit, grant, (await purge(grant, "own")).refusal.plan);
    change("also", { state: "final" });
    expect((await purge(grant, "own")).refusal?.code).toBe("plan_changed");
    expect(purged()).toEqual([]);
  });

  test.each(["counted", "masked"])("cannot bring an obligation that would be lost: %s", async (folder) => {
    const { refusal } = await purge(await start(), folder);
    expect(await recordOf(remit, refusal)).toMatchObject({
      code: "policy_denied",
      reason: "an obligation cannot be met",
    });
    expect(purged()).toEqual([]);
  });
});
