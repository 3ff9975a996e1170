// A document store for tests of policies. Look-ups go to a server of their own, so the first can be seen to get nothing.
import { Fixture, type Remit, tool } from "../support/index.ts";

export const strings = { type: "array", items: { type: "string" } };
export const json = (data) => ({
  result: { content: [{ type: "text", text: JSON.stringify(data) }], structuredContent: data },
});

export const doc = (id, more = {}) => ({
  id,
  owner: "ana",
  tenant: "acme",
  state: "draft",
  tags: [],
  ...more,
});

export class Directory extends Fixture {
  constructor(docs) {
    super({ tools: {} });
    this.hold(docs);
  }

  /** A document is found under its `asked`, or else its `id`. */
  hold(docs) {
    const records = Object.fromEntries(docs.map((each) => [each.asked ?? each.id, each]));
    this.rewrite({ tools: { describe: tool({ id: "string" }, { records }) } });
  }

  asked() {
    return this.calls().map((call) => call.arguments.id);
  }

  get server() {
    return `{ command: node, args: ${this.args}, isolation: shared, tools: { describe: { effect: read } } }`;
  }
}

export const DOC_TYPE = `
    lookup: { tool: directory.describe, args: { id: $id } }
    attributes:
      id: id
      owner: owner
      tenant: tenant
      state: state
      tags: { field: tags, type: strings }
      environment: { field: environment, optional: true }`;

export async function recordOf({ project }: Remit, { decision }) {
  return (await project.audit({ kind: "call" })).find((record) => record.decision === decision);
}

export async function confirm(remit: Remit, { agent }, plan) {
  const { body } = await remit.asAgent(agent, `GET /v1/plans/${plan}`);
  return remit.asAgent(agent, `POST /v1/plans/${plan}/confirm`, { hash: body.hash });
}

/** `file:line` of the first line that holds `part`. */
export const lineOf = (file, text, part) =>
  `${file}:${text.split("\n").findIndex((line) => line.includes(part)) + 1}`;
