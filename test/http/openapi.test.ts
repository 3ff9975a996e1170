import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { open } from "../../src/sdk/index.ts";
import { Project } from "../support/index.ts";

const documentAt = (path) => `openapi: 3.1.0
servers: [{ url: /elsewhere }]
paths:
  ${path}:
    get: { operationId: things/list }
    delete: { operationId: things/clear }
`;

test("an applied version keeps its operations, whatever becomes of the document", async () => {
  const seen = [];
  const api = createServer((request, response) => {
    seen.push(`${request.method} ${request.url}`);
    response.end();
  });
  await once(api.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void api.close());
  const yaml = `version: 1
name: imported
servers:
  api:
    http: http://127.0.0.1:${api.address().port}/v1
    openapi: api.yaml
    tools: { things/list: { effect: read } }
roles: { staff: [api.*] }
users: { ana: { roles: [staff] } }
budgets: { desk: { destinations: { 127.0.0.1: { minute: 9 } } } }
agents: { clerk: { budget: desk, steps: { work: { allow: { api.*: {} } } } } }
`;
  const project = new Project(yaml, { files: { "api.yaml": documentAt("/old") } });
  const start = () => open(project.path("remit.yaml"), { agent: "clerk", state: project.state, log() {} });
  await (await start()).close();
  await project.succeed("apply");
  project.write("api.yaml", documentAt("/new"));
  await project.succeed("apply");
  project.write("api.yaml", documentAt("/old"));

  const remit = await start();
  onTestFinished(() => remit.close());
  const run = await remit.start({ user: "ana" });
  await run.call("api.things/list", {});
  await expect(run.call("api.things/clear", {})).rejects.toMatchObject({ code: "tool_not_granted" });
  expect(seen).toEqual(["GET /v1/new"]);
});
