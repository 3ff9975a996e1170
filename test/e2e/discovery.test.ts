import { describe, expect, test } from "vitest";
import { expectAllowed, expectRefused, Fixture, serve, tool } from "../support/index.ts";
import { Directory, DOC_TYPE, doc, json } from "./records.ts";

const titled = (id, more) => doc(id, { title: `Title of ${id}`, body: "text", pay: 9, ...more });
const [A, B, THEIRS] = [titled("a"), titled("b"), titled("theirs", { owner: "bo" })];
const HELD = titled("held", { tags: ["hold"] });
const inState = (state) => titled(state, { state });
const directory = new Directory([A, B, THEIRS, HELD, titled("unlisted")]);
const pages = {
  all: [A, THEIRS, titled("foreign", { tenant: "other" }), B],
  thin: [{ id: "a" }, { id: "theirs" }, { id: "gone" }, { title: "no id" }, { id: "*" }],
  untagged: [A, { ...HELD, tags: undefined }],
  twins: [A, { ...THEIRS, id: "a" }, B],
  obliged: [A, ...["signed", "counted", "lapsed"].map(inState)],
  masked: [inState("masked")],
  long: [..."123456"].map((id) => titled(id)),
};
const records = Object.fromEntries(
  Object.entries(pages).map(([page, hits]) => [page, { hits, total: hits.length, next: "p2" }]),
);
const docs = new Fixture({
  tools: {
    search: tool({ page: "string" }, { records }),
    ids: tool({}, json({ ids: ["a", "theirs"] })),
    prose: tool({}, { result: { content: [{ type: "text", text: "Found: theirs" }] } }),
    blocks: tool({}, { result: { content: [THEIRS, A].flatMap((each) => json(each).result.content) } }),
    read: tool({ id: "string" }, { records: { a: A } }),
    edit: tool({ id: "string" }),
  },
});
const remit = await serve(
  `
version: 1
name: discovery
limits: { objects_per_call: 5 }
servers:
  docs:
    command: node
    args: ${docs.args}
    prefix: false
    isolation: shared
    tools:
      search: { effect: read, finds: { type: Doc, in: hits, id: id, beside: [next] } }
      ids: { effect: read, finds: { type: Doc, in: ids } }
      prose: { effect: read, finds: { type: Doc, id: id } }
      blocks: { effect: read, finds: { type: Doc, id: id } }
      read: { effect: read, objects: { id: Doc } }
      edit: { effect: write, objects: { id: Doc } }
  directory: ${directory.server}
objects:
  Doc: ${DOC_TYPE.replace(/\n.*environment.*/, "")}
    summary: [title]
policies: { user: [own.cedar], tool: [more.cedar] }
roles: { staff: [docs.*] }
users: { ana: { roles: [staff], tenant: acme } }
budgets: { all: { writes: { run: 9 } } }
agents:
  full:
    budget: all
    start: find
    steps:
      find: { allow: { docs.search: {}, docs.ids: {}, docs.prose: {}, docs.blocks: {}, docs.read: {} }, next: [act] }
      act: { allow: { docs.edit: { args: { id: $found.Doc } } } }
  discover: { steps: { find: { allow: { docs.search: { view: discover } } } } }
  summary: { steps: { find: { allow: { docs.search: { view: summary }, docs.read: { view: summary } } } } }
`,
  {
    files: {
      "own.cedar": `permit (principal, action, resource) when { resource is Tool || resource.owner == principal.id };
permit (principal, action, resource is Doc) when { context.view == "discover" && resource.state == "draft" };`,
      "more.cedar": `permit (principal, action, resource);
forbid (principal, action, resource is Doc) when { resource.tags.contains("hold") };
@approval("user") permit (principal, action, resource is Doc) when { resource.state == "signed" };
@calls("1") permit (principal, action, resource is Doc) when { resource.state == "counted" };
@expires("1ms") permit (principal, action, resource is Doc) when { resource.state == "lapsed" };
@mask("pay") permit (principal, action, resource is Doc) when { resource.state == "masked" };
@mask("pay") permit (principal, action == Action::"docs.ids", resource);`,
    },
  },
);
const start = (agent = "full") => remit.startRun(agent, { user: "ana" });
const search = async (page, grant) => expectAllowed(remit.call(grant ?? (await start()), "search", { page }));
const idsOn = async (page) => (await search(page)).structuredContent.hits.map(({ id }) => id);

describe("a list", () => {
  test("loses others' objects and its count, in both forms, with no look-up", async () => {
    const { structuredContent, content } = await search("all");
    expect(structuredContent).toEqual({ hits: [A, B], next: "p2" });
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    expect(directory.asked()).toEqual([]);
  });

  test("that lacks attributes has them looked up, and loses what cannot be known", async () => {
    expect((await search("thin")).structuredContent.hits).toEqual([{ id: "a" }]);
    expect(directory.asked().sort()).toEqual(["a", "gone", "theirs"]);
  });

  test("that leaves out an object's tags does not make it untagged", async () => {
    expect(await idsOn("untagged")).toEqual(["a"]);
  });

  test("loses lines that share an id and disagree", async () => {
    expect(await idsOn("twins")).toEqual(["b"]);
  });

  test("loses objects whose obligations the call did not meet", async () => {
    expect(await idsOn("obliged")).toEqual(["a"]);
  });

  test("is masked as its objects demand", async () => {
    expect((await search("masked")).structuredContent.hits).toEqual([{ ...pages.masked[0], pay: undefined }]);
  });

  test("of bare ids is filtered, and survives a mask", async () => {
    expect((await expectAllowed(remit.call(await start(), "ids"))).structuredContent).toEqual({ ids: ["a"] });
  });

  test("is cut at the limit, and says so", async () => {
    const { structuredContent, content } = await search("long");
    expect(structuredContent.hits).toHaveLength(5);
    expect(content.at(-1).text).toContain("objects_per_call");
  });

  test("with a block for each object does not tell how many were hidden", async () => {
    const result = await expectAllowed(remit.call(await start(), "blocks"));
    expect(result).toEqual({ content: json(A).result.content, _meta: { "remit/filtered": {} } });
  });

  test("in prose is withheld", async () => {
    const { result, text } = await remit.call(await start(), "prose");
    expect(result.isError, text).toBe(true);
    expect(text).not.toContain("theirs");
  });
});

describe("views", () => {
  test("discover shows ids, and a policy can allow it more widely", async () => {
    const { structuredContent } = await search("all", await start("discover"));
    expect(structuredContent).toEqual({ hits: [{ id: "a" }, { id: "theirs" }, { id: "b" }], next: "p2" });
    expect(await idsOn("all")).toEqual(["a", "b"]);
  });

  test("summary shows the type's summary, in a list and for one object", async () => {
    const grant = await start("summary");
    expect((await search("all", grant)).structuredContent.hits).toEqual(
      [A, B].map(({ id, title }) => ({ id, title })),
    );
    expect((await expectAllowed(remit.call(grant, "read", { id: "a" }))).structuredContent).toEqual({
      title: A.title,
    });
  });
});

describe("$found", () => {
  const refused = (grant, id) =>
    expectRefused(remit.call(grant, "edit", { id }), "argument_not_allowed", docs);

  test("binds a later step to what was shown, also after a restart", async () => {
    const grant = await start();
    await search("all", grant);
    await remit.restart();
    const act = await remit.enterStep(grant, "act");
    expect((await remit.tools(act)).edit.inputSchema.properties.id.enum).toEqual(["a", "b"]);
    await expectAllowed(remit.call(act, "edit", { id: "b" }));
    await refused(act, "theirs");
    await refused(act, "unlisted");
  });

  test("holds nothing that another run found, or that the model only named", async () => {
    await search("all");
    const grant = await start();
    await expectAllowed(remit.call(grant, "read", { id: "a" }));
    await refused(await remit.enterStep(grant, "act"), "a");
  });
});
