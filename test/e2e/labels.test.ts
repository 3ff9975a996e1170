import { describe, expect, test } from "vitest";
import {
  delegate,
  eventually,
  expectProblem,
  expectRefused,
  expectUnseen,
  Remit,
  readArtifact,
  returnArtifact,
} from "../support/index.ts";
import { openOffice, SUMMARY } from "./office.ts";

const { remit, crm, hr, outside, run, start, labelled, denied, searches } = await openOffice();
const second = await new Remit(remit.project).start();
const BOTH = { "crm.get": {}, "crm.summarise": {}, "web.search": {} };
const SEARCH = { allow: { "web.search": {} } };

describe("labelled data cannot leave", () => {
  test("in the same step, and the refusal names the label and the call that brought it", async () => {
    const grant = await start();
    await searches(grant);
    await run(grant, "crm__get");
    const { message, decision } = await denied(grant);

    const records = await remit.project.audit({ run: grant.run, kind: "call" });
    const read = records.find(({ tool }) => tool === "crm.get");
    expect(read.labels).toEqual(["customer"]);
    expect(message).toContain(`"customer", from its call of crm__get (${read.decision})`);
    expect(records.at(-1)).toMatchObject({ decision, allowed: false, code: "flow_denied" });
    const { body } = await remit.asAgent("clerk", `GET /v1/runs/${grant.run}`);
    expect(body.labels).toEqual([{ label: "customer", tool: "crm.get", decision: read.decision }]);
    await searches(await start());
  });

  test("in the next step", async () => void (await denied(await remit.enterStep(await labelled(), "later"))));

  test("with a renewed token", async () => void (await denied(await remit.renew(await labelled()))));

  test("from a child, whether it began before or after the read", async () => {
    const parent = await start();
    const early = await delegate(remit, parent, SEARCH);
    await searches(early);
    await run(parent, "crm__get");
    await denied(early);
    await denied(await delegate(remit, parent, SEARCH));
    await denied(await delegate(remit, parent, { ...SEARCH, isolate: true }));
  });

  test("from the parent or sibling of a child that read it", async () => {
    const parent = await start();
    const sibling = await delegate(remit, parent, SEARCH);
    await run(await delegate(remit, parent, { allow: BOTH }), "crm__get");
    await denied(parent);
    await denied(sibling);
  });

  test("from another process that has already served the token, or after a crash", async () => {
    const grant = await start();
    const search = () => second.call(grant, "web__search", { query: "Ada" });
    expect((await search()).refusal).toBeUndefined();
    await run(grant, "crm__get");
    await expectRefused(search(), "flow_denied", outside);
    await second.restart("SIGKILL");
    await expectRefused(search(), "flow_denied", outside);
  });

  test("while the read is still under way", async () => {
    const grant = await start();
    remit.call(grant, "crm__slow").catch(() => {});
    await eventually(() => crm.calls()).toHaveLength(1);
    await denied(grant);
    await expectRefused(second.call(grant, "web__search", { query: "Ada" }), "flow_denied", outside);
  });

  test("in a race: each search that passed was admitted before the read", async () => {
    const grant = await start();
    const search = () => remit.call(grant, "web__search", { query: "racing" });
    const afterRead = () => Promise.all([denied(grant), denied(grant)]);
    const early = Array.from({ length: 8 }, search);
    const read = run(grant, "crm__get");
    const replies = await Promise.all([...early, ...Array.from({ length: 8 }, search)]);
    await read.then(afterRead);

    const records = await remit.project.audit({ run: grant.run, kind: "call" });
    const admitted = records.filter(({ allowed }) => allowed).map(({ tool }) => tool);
    expect(admitted.at(-1)).toBe("crm.get");
    expect(outside.calls()).toHaveLength(admitted.length - 1);
    expect(replies.filter(({ refusal }) => !refusal)).toHaveLength(admitted.length - 1);
  });

  test("in a resource's URI, or in a dry run", async () => {
    const grant = await labelled();
    const { text } = await remit.rpc(grant, "resources/read", { uri: "web://Ada" });
    expect(text).toContain("flow_denied");
    await denied(grant, "web__publish", { text: "Ada" });
    expect(outside.messages().filter(({ raw }) => raw.includes("Ada"))).toEqual([]);
  });
});

describe("a label arrives with", () => {
  test.each([
    ["a failed result", "tools/call", { name: "crm__fail" }],
    ["a protocol error", "tools/call", { name: "crm__raise" }],
    ["a resource", "resources/read", { uri: "crm://ada" }],
    ["a list of resources", "resources/list", {}],
    ["a prompt", "prompts/get", { name: "crm__greet" }],
  ])("%s", async (_, method, params) => {
    const grant = await start();
    expect((await remit.rpc(grant, method, params)).text).toContain("Ada");
    await denied(grant);
  });

  test("a preview", async () => {
    const grant = await start("planning");
    expect(JSON.stringify(await run(grant, "crm__erase", { id: "c-1" }))).toContain("c-1");
    await denied(grant);
  });

  test("neither a refused call nor the list of tools", async () => {
    const grant = await start();
    await expectRefused(remit.call(grant, "crm__get", { extra: 1 }), "invalid_arguments", crm);
    await remit.tools(grant);
    await searches(grant);
  });
});

describe("a tool accepts", () => {
  test("its own server's labels and those in `accepts`, unless it reaches outside", async () => {
    const grant = await labelled();
    await run(grant, "crm__note", { text: "Ada" });
    await run(grant, "hr__file", { text: "Ada" });
    await expectRefused(remit.call(grant, "crm__share", { to: "eve@example.org" }), "flow_denied", crm);
  });

  test("a label only with the arguments that `accepts` names", async () => {
    const grant = await labelled();
    await run(grant, "web__fetch", { url: "https://wiki.example.com/Ada" });
    await denied(grant, "web__fetch", { url: "https://blog.example.com/wiki.example.com" });
    await run(grant, "web__post", { repo: "acme/private", text: "Ada" });
    await denied(grant, "web__post", { repo: "acme/public", text: "Ada" });
    await run(grant, "web__send", { to: ["bo@example.com"], text: "Ada" });
    await denied(grant, "web__send", { to: ["bo@example.com", "eve@example.org"], text: "Ada" });
    await denied(grant, "web__send", { to: ["bo@example.com"], cc: ["eve@example.org"], text: "Ada" });
  });

  test("a call only if it accepts every label", async () => {
    const grant = await labelled();
    await run(grant, "hr__person");
    expect((await denied(grant, "web__post", { repo: "acme/private", text: "" })).message).toContain('"pay"');
  });

  test("a label with `guards: outside` wherever it reaches no outside party", async () => {
    const grant = await start();
    await run(grant, "hr__person");
    await denied(grant);
    await run(grant, "crm__note", { text: "98765" });
  });
});

describe("a label on a field", () => {
  const seeing = (fields, tool = "hr.person") =>
    start(undefined, { allow: { [tool]: { fields }, ...SEARCH.allow } });

  test.each([[["id"]], [["id", "pay.grade"]]])("stays out under fields %j", async (fields) => {
    const grant = await seeing(fields);
    expect(JSON.stringify(await run(grant, "hr__person"))).not.toContain("98765");
    await searches(grant);
  });

  test.each([[["pay"]], [["pay.salary"]]])("arrives under fields %j", async (fields) => {
    const grant = await seeing(fields);
    expect(JSON.stringify(await run(grant, "hr__person"))).toContain("98765");
    await denied(grant);
  });

  test("does not slip out in an error", async () => {
    const { text } = await remit.call(await seeing(["id"], "hr.broken"), "hr__broken");
    expect(hr.calls()).toHaveLength(1);
    expect(text).not.toContain("98765");
  });
});

describe("an idempotency key", () => {
  const key = { "remit/idempotency-key": "k" };

  test("replays a call from before the label, and sends nothing", async () => {
    const grant = await start();
    const first = await run(grant, "web__search", { query: "weather" }, key);
    await run(grant, "crm__get");
    expect(await expectUnseen(run(grant, "web__search", { query: "weather" }, key), outside)).toEqual(first);
  });

  test("does not hand an isolated child's result to its parent unlabelled", async () => {
    const parent = await start();
    await run(await delegate(remit, parent, { allow: BOTH, isolate: true }), "crm__get", {}, key);
    await run(parent, "crm__get", {}, key);
    await denied(parent);
  });
});

describe("an isolated child", () => {
  async function reader() {
    const parent = await start();
    const child = await delegate(remit, parent, { allow: BOTH, isolate: true, delegate: true });
    await run(child, "crm__get");
    return { parent, child };
  }

  test.each(["parent", "orchestrator"])("keeps its labels until the %s reads its artifact", async (who) => {
    const { parent, child } = await reader();
    await denied(child);
    await denied(await delegate(remit, child, SEARCH));
    expect((await returnArtifact(remit, child, { name: "Ada" })).status).toBe(201);
    await searches(parent);

    const token = who === "parent" ? parent.token : await remit.credential("clerk");
    const { body } = await readArtifact(second, { token }, child);
    expect(body).toMatchObject({ artifact: { name: "Ada" }, labels: ["customer"] });
    await denied(parent);
  });

  test("holds what its own children read, and their artifacts say so", async () => {
    const parent = await start();
    const child = await delegate(remit, parent, { allow: BOTH, isolate: true, delegate: true });
    const grandchild = await delegate(remit, child, { allow: BOTH });
    await run(grandchild, "crm__get");
    await returnArtifact(remit, grandchild, "Ada");
    await denied(child);
    await expectProblem(readArtifact(remit, parent, grandchild), 404);
    expect((await readArtifact(remit, child, grandchild)).body.labels).toEqual(["customer"]);
    await searches(parent);
  });

  test("returns a sanitiser's output clean, and nothing else", async () => {
    for (const [artifact, labels] of [
      [SUMMARY, []],
      [`${SUMMARY}: Ada`, ["customer"]],
    ] as const) {
      const { parent, child } = await reader();
      await run(child, "crm__summarise", { text: "Ada" });
      await returnArtifact(remit, child, artifact);
      expect((await readArtifact(remit, parent, child)).body).toMatchObject({ artifact, labels });
      await (labels.length > 0 ? denied : searches)(parent);
    }
  });

  test("is for the orchestrator alone to start", async () => {
    const { grant, token } = await start();
    const body = { objective: "Hide.", ...SEARCH, isolate: true };
    await expectProblem(remit.request(`POST /v1/grants/${grant}/delegations`, { token, body }), 403);
  });
});
