// The configuration that the tests of hosted runs share.
import { Fixture, Project, type ProjectOptions, tool } from "../support/index.ts";

const withId = tool({ "id?": "string" });

export const desk = new Fixture({
  tools: { read: withId, search: withId, edit: withId, send: withId, wipe: withId, admin: withId },
});

/** `agent` is the body of the agent `helper`, as YAML with no indent. */
export function deskProject(
  agent: string,
  { writes = "{ run: 50 }", more = "" } = {},
  options?: ProjectOptions,
) {
  return new Project(
    `version: 1
name: desk
${more}
servers:
  desk:
    command: node
    args: ${desk.args}
    tools:
      read: { effect: read }
      search: { effect: read }
      edit: { effect: write }
      send: { effect: irreversible }
      wipe: { effect: irreversible }
      admin: { effect: write }
roles:
  staff: [desk.read, desk.search, desk.edit, desk.send, desk.wipe]
users:
  ada: { roles: [staff] }
budgets:
  desk: { writes: ${writes} }
agents:
  helper:
    budget: desk
${agent.replace(/^/gm, "    ")}
`,
    options,
  );
}

export const WORKFLOW = `
start: look
steps:
  look: { allow: { desk.read: {} }, next: [dig, change] }
  dig: { allow: { desk.read: {}, desk.search: {} }, next: [look, change] }
  change:
    description: Edits records.
    allow: { desk.edit: {}, desk.admin: {} }
    next: [finish]
  finish: { allow: { desk.search: {} } }`;
