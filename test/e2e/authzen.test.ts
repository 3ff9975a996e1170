import { beforeAll, describe, expect, test } from "vitest";
import {
  eventually,
  expectAllowed,
  expectParked,
  expectRefused,
  Fixture,
  type Grant,
  type Remit,
  serve,
  tool,
} from "../support/index.ts";
import { describeWithData } from "../support/shared-data.ts";
import { startDecisionPoint } from "./decision-point.ts";
import { json, recordOf, strings } from "./records.ts";

const point = await startDecisionPoint();
const failWith =
  (status, body = "") =>
  (_request, response) =>
    response.writeHead(status).end(body);

describe("a decision point", () => {
  const work = new Fixture({
    tools: {
      read: tool({ ids: strings }, json({ rows: [{ id: 1, pay: 9 }, { id: 2 }] })),
      weather: tool({ id: "string" }),
    },
  });
  let remit: Remit;
  let hasty: Remit;
  let grant: Grant;
  const configuration = (settings) => `
version: 1
name: authzen
servers:
  work:
    command: node
    args: ${work.args}
    prefix: false
    tools:
      read: { effect: read, objects: { ids: Doc } }
      weather: { effect: read, public: true, objects: { id: Doc } }
objects: { Doc: {} }
policies:
  user: [local.cedar]
  agent: [{ authzen: "${point.url}/pdp/", headers: { Authorization: "Bearer \${PDP_KEY}" }, ${settings} }]
roles: { staff: [work.*] }
users: { ana: { roles: [staff], tenant: acme }, bo: { roles: [staff], tenant: acme } }
agents: { clerk: { steps: { work: { ttl: 1h, allow: { work.*: {} } } } } }
`;
  beforeAll(async () => {
    const files = {
      "local.cedar": 'permit (principal, action, resource) unless { resource.id == "local" };',
    };
    const options = { files, env: { PDP_KEY: "key-of-the-pdp" } };
    remit = await serve(configuration("timeout: 1m, last_known_good: 1h, masks: true"), options);
    hasty = await serve(configuration("timeout: 500ms, last_known_good: 200ms"), options);
    grant = await remit.startRun("clerk", { user: "ana", purpose: "audit" });
  }, 120_000);
  const read = (...ids) => remit.call(grant, "read", { ids });
  const denied = (pending) => expectRefused(pending, "policy_denied", work);
  const demand = (...obligations) => {
    point.decide = () => ({ decision: true, context: { obligations } });
  };
  const custom = (properties) => ({ id: "1", type: "custom", properties });

  test("is asked at every call, with the facts, its credential and the decision's id", async () => {
    await expectAllowed(read("a"));
    point.decide = () => ({ decision: false, context: { reason: "not for the model" } });
    const { decision, message } = await denied(read("a"));
    expect(message).not.toContain("not for the model");
    expect(point.requests[1]).toMatchObject({
      method: "POST",
      path: "/pdp/access/v1/evaluation",
      headers: {
        "content-type": "application/json",
        authorization: "Bearer key-of-the-pdp",
        "x-request-id": decision,
      },
      body: {
        subject: { type: "user", id: "ana", properties: { tenant: "acme", roles: ["staff"] } },
        action: { name: "work.read" },
        resource: { type: "Doc", id: "a" },
        context: { agent: "clerk", step: "work", purpose: "audit", effect: "read", risk: "low" },
      },
    });
  });

  test("hears nothing of what Cedar has refused", async () => {
    await denied(read("local"));
    expect(point.requests).toEqual([]);
  });

  test("gets several objects in one request, and must allow each", async () => {
    point.decide = ({ resource }) => ({ decision: resource.id !== "no" });
    await expectAllowed(read("a", "b"));
    await denied(read("a", "no"));
    expect(point.requests.map(({ path }) => path)).toEqual(Array(2).fill("/pdp/access/v1/evaluations"));
  });

  test.each([
    [500, ""],
    [401, ""],
    [302, ""],
    [200, "yes"],
    [200, '{"decision":"true"}'],
    [200, "{}"],
    [200, '{"evaluations":[{"decision":true}]}'],
  ])("that answers %i %s refuses", async (status, body) => {
    point.misbehave = failWith(status, body);
    await denied(read("a"));
    await denied(read("a", "b"));
  });

  test("that does not answer in time refuses", async () => {
    point.misbehave = () => true;
    const refusal = await denied(
      hasty.call(await hasty.startRun("clerk", { user: "ana" }), "read", { ids: ["a"] }),
    );
    expect((await recordOf(hasty, refusal)).reason).toMatch(/no answer.*timeout/);
  });

  test("can demand Remit's obligations", async () => {
    demand(custom({ mask: ["rows.pay"] }), custom({ rows: 1 }));
    expect((await expectAllowed(read("a"))).structuredContent).toEqual({ rows: [{ id: 1 }] });
    demand(custom({ approval: "confirm" }));
    await expectParked(read("approved"), work);
    demand();
    await expectAllowed(read("a"));
  });

  test.each([
    custom({ watermark: true }),
    custom({ rows: -1 }),
    { id: "1", type: "step-up", properties: {} },
  ])("that demands %j refuses", async (obligation) => {
    demand(custom({ rows: 1 }), obligation);
    await denied(read("a"));
  });

  describe("that is down", () => {
    const weather = (id, holder = grant) => remit.call(holder, "weather", { id });

    test("is stood in for only by its own yes to the same public read", async () => {
      await expectAllowed(weather("oslo"));
      await expectAllowed(read("oslo"));
      point.misbehave = failWith(503);
      await expectAllowed(weather("oslo"));
      await denied(read("oslo"));
      await denied(weather("rome"));
      await denied(weather("oslo", await remit.startRun("clerk", { user: "bo", purpose: "audit" })));
      const records = await remit.project.audit({ tool: "work.weather", kind: "call" });
      expect(records[1].policies[0].layers[1]).toMatchObject({ by: "authzen", note: "last known good" });
    });

    test("is not, after a no", async () => {
      await expectAllowed(weather("oslo"));
      point.decide = () => ({ decision: false });
      await denied(weather("oslo"));
      point.misbehave = failWith(503);
      await denied(weather("oslo"));
    });

    test.each([[403], [200, '{"decision":"no"}']])("is not one that answers %i", async (status, body) => {
      await expectAllowed(weather("oslo"));
      point.misbehave = failWith(status, body);
      await denied(weather("oslo"));
    });

    test("is not, past the maximum age", async () => {
      const holder = await hasty.startRun("clerk", { user: "ana" });
      const code = async () => (await hasty.call(holder, "weather", { id: "oslo" })).refusal?.code;
      await eventually(code).toBeUndefined();
      point.misbehave = failWith(503);
      await eventually(code).toBe("policy_denied");
    });
  });

  test("without the optional endpoint for batches is asked one by one", async () => {
    point.misbehave = (request, response) => request.url.endsWith("s") && response.writeHead(404).end();
    point.decide = ({ resource }) => ({ decision: resource.id !== "no" });
    await expectAllowed(read("a", "b"));
    await denied(read("a", "no"));
    expect(point.requests.map(({ path }) => path.split("/").at(-1))).toEqual([
      "evaluations",
      ...Array(4).fill("evaluation"),
    ]);
  });
});

const TODO_POLICIES = `
permit (principal, action in [Action::"app.can_read_user", Action::"app.can_read_todos"], resource);
permit (principal, action == Action::"app.can_create_todo", resource)
when { principal.roles.containsAny(["editor", "admin", "evil_genius"]) };
permit (principal, action in [Action::"app.can_update_todo", Action::"app.can_delete_todo"], resource)
when {
  principal.roles.containsAny(["editor", "admin", "evil_genius"]) &&
  resource has ownerID && resource.ownerID == principal.email
};
permit (principal in Role::"admin", action == Action::"app.can_delete_todo", resource);
permit (principal in Role::"evil_genius", action == Action::"app.can_update_todo", resource);
`;

// The decisions are those of the OpenID AuthZEN Working Group's interop scenario (Aserto; MIT licence).
describeWithData("authzen", "the AuthZEN Todo scenario", (read) => {
  let singles = [];
  let batches = [];
  let app: Fixture;
  let configuration: (entry: string) => string;
  const resourcesOf = ({ resource, evaluations }) => evaluations?.map((each) => each.resource) ?? [resource];

  beforeAll(() => {
    ({ evaluation: singles, evaluations: batches } = JSON.parse(
      read("decisions-authorization-api-1_0-02.json"),
    ));
    const requests = [...singles, ...batches].map(({ request }) => request);
    const records = Object.fromEntries(
      requests.flatMap(resourcesOf).map(({ id, properties }) => [id, properties ?? {}]),
    );
    const types = Object.fromEntries(
      singles.map(({ request }) => [request.action.name, request.resource.type]),
    );
    const byAction = (describe) =>
      Object.fromEntries(Object.keys(types).map((name) => [name, describe(name)]));
    app = new Fixture({
      tools: { ...byAction(() => tool({ ids: strings })), get: tool({ id: "string" }, { records }) },
    });
    // Declared as reads: the scenario lets an admin delete any todo, which no write may.
    const tools = byAction((action) => ({ effect: "read", action, objects: { ids: types[action] } }));
    const users = Object.entries(JSON.parse(read("users.json"))).map(([id, { email, roles }]) => [
      id,
      { roles, attributes: { email } },
    ]);
    configuration = (entry) => `
version: 1
name: todo
servers:
  app: { command: node, args: ${app.args}, isolation: shared, tools: ${JSON.stringify({ ...tools, get: { effect: "read" } })} }
objects:
  user: {}
  todo:
    lookup: { tool: app.get, args: { id: $id } }
    attributes: { ownerID: { field: ownerID, optional: true } }
policies: { user: [${entry}] }
roles: { viewer: [app.*], editor: [app.*], admin: [app.*], evil_genius: [app.*] }
users: ${JSON.stringify(Object.fromEntries(users))}
agents: { todo: { steps: { work: { allow: { app.can_*: {} } } } } }
`;
  });

  async function decide(remit, { subject, action }, resources) {
    const grant = await remit.startRun("todo", { user: subject.id });
    const sent = () => app.calls().filter(({ name }) => name === action.name).length;
    const before = sent();
    const { refusal } = await remit.call(grant, `app__${action.name}`, {
      ids: resources.map(({ id }) => id),
    });
    expect([refusal?.code, sent() - before]).toEqual(refusal ? ["policy_denied", 0] : [undefined, 1]);
    return refusal === undefined;
  }

  test("written as Cedar policies gives all 46 expected decisions", async () => {
    const remit = await serve(configuration("todo.cedar"), { files: { "todo.cedar": TODO_POLICIES } });
    const decisions = [];
    for (const { request } of [...singles, ...batches]) {
      for (const resource of resourcesOf(request)) decisions.push(await decide(remit, request, [resource]));
    }
    expect(decisions).toHaveLength(46);
    expect(decisions).toEqual([
      ...singles.map(({ expected }) => expected),
      ...batches.flatMap(({ expected }) => expected.map(({ decision }) => decision)),
    ]);
  });

  test("is what the client asks, but for the optional context and properties of the subject", async () => {
    const remit = await serve(configuration(`{ authzen: "${point.url}", timeout: 1m }`));
    for (const { request, expected } of [...singles, ...batches]) {
      const answers = request.evaluations ? [...expected] : [{ decision: expected }];
      const isAllowed = answers.every(({ decision }) => decision);
      point.decide = () => answers.shift();
      expect(await decide(remit, request, resourcesOf(request))).toBe(isAllowed);
      const { path, body } = point.requests.at(-1);
      expect(path).toBe(request.evaluations ? "/access/v1/evaluations" : "/access/v1/evaluation");
      expect({ ...body, context: undefined, subject: { ...body.subject, properties: undefined } }).toEqual(
        request,
      );
    }
    expect(point.requests).toHaveLength(43);
  });
});
