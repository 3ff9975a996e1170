// Calls that take more than a rule: previews, confirmations, labels and sub-agents.
import { beforeAll, expect, test } from "vitest";
import { Fixture, type Project, serve, tool } from "../support/index.ts";

const shop = new Fixture({
  tools: { get: tool(), list: tool(), spare: tool(), post: tool(), wipe: tool({ "dry_run?": "boolean" }) },
});

const YAML = `version: 1
name: desk
servers:
  shop:
    command: node
    args: ${shop.args}
    tools:
      get: { effect: read, labels: [customer] }
      list: { effect: read }
      spare: { effect: read }
      post: { effect: write, open_world: true, accepts: [customer] }
      wipe: { effect: irreversible, accepts: [customer], preview: { dry_run: { dry_run: true }, fields: [dry_run] } }
roles: { support: [shop.*] }
users: { ann: { roles: [support] } }
budgets: { desk: { writes: { run: 40 } } }
agents:
  desk:
    budget: desk
    steps:
      work:
        delegate: true
        allow:
          shop.get: {}
          shop.list: { calls: 50 }
          shop.spare: {}
          shop.post: { calls: 1 }
          shop.wipe: { approval: confirm }
`;

let project: Project;

beforeAll(async () => {
  const remit = await serve(YAML);
  project = remit.project;
  const grant = await remit.startRun("desk", { user: "ann" });
  const manifest = {
    objective: "List.",
    allow: { "shop.list": { calls: 30 } },
    budget: { writes: { run: 30 } },
  };
  const child = await remit.request(`POST /v1/grants/${grant.grant}/delegations`, {
    token: grant.token,
    body: manifest,
  });
  expect((await remit.call(child.body, "shop__list")).refusal).toBeUndefined();
  const { plan } = (await remit.call(grant, "shop__wipe")).refusal;
  const { hash } = (await remit.asAgent("desk", `GET /v1/plans/${plan}`)).body;
  await remit.asAgent("desk", `POST /v1/plans/${plan}/confirm`, { hash });
  expect((await remit.call(grant, "shop__wipe")).refusal).toBeUndefined();
  for (const name of ["get", "post", "post"]) await remit.call(grant, `shop__${name}`);
  await remit.stop();
});

test("a preview takes none of a tool's calls, and what a sub-agent was given stays", async () => {
  const { patch, replay, kept } = JSON.parse(await project.succeed("tighten", "--json", "--min-runs", "1"));
  expect(patch.match(/^\+ .*/gm).map((line) => line.slice(1).trim())).toEqual([
    "shop.get: { calls: 2 }",
    "shop.wipe: { approval: confirm, calls: 2 }",
  ]);
  expect(patch).toMatch(/^- +shop\.spare/m);
  expect(kept.join()).toContain("sub-agents' budgets must fit within it");
  expect(replay).toMatchObject({ refused: 0, unjudged: 0 });
});

test.each([
  ["approval: confirm", "approval: none", [["allowed", "shop.wipe", 1]]],
  ["delegate: true", "delegate: false", [["refused", "shop.list", 1]]],
  ["calls: 50", "calls: 10", [["unjudged", "shop.list", 1]]],
  ["calls: 1 ", "calls: 2 ", [["allowed", "shop.post", 1]]],
  ["run: 40", "run: 1", [["refused", "shop.post", 1]]],
  ["true, accepts: [customer]", "true", [["unjudged", "shop.post", 1]]],
])("diff replays them: %s becomes %s", async (from, to, expected) => {
  project.write("new.yaml", YAML.replace(from, to));
  const { replay } = JSON.parse((await project.cli("diff", "remit.yaml", "new.yaml", "--json")).stdout);
  expect(replay.groups.map(({ shift, tool, calls }) => [shift, tool, calls])).toEqual(expected);
});

test("a run that began before --since has counts that cannot be judged", async () => {
  const [{ time }] = await project.audit({ tool: "shop.get", kind: "call" });
  project.write("new.yaml", YAML.replace("run: 40", "run: 1"));
  const { stdout } = await project.cli("diff", "remit.yaml", "new.yaml", "--since", time);
  expect(stdout).toMatch(/Cannot judge.*shop\.post.*the earlier calls of its run were not read/s);
  expect(stdout).not.toContain("refused");
});
