/** Stands in for every server. It offers the pinned tools, writes down what reaches it, and starts nothing. */
import { asObject, isObject, type Json, type JsonObject, stringifyJson } from "../../model/json.ts";
import { Redactor } from "../../model/secrets.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Names } from "../../upstreams/postgres/names.ts";
import type { Channel, Upstream } from "../../upstreams/upstream.ts";
import { Upstreams } from "../../upstreams/upstreams.ts";

export interface Received {
  tool: Tool;
  args: JsonObject;
  meta: JsonObject;
}

const EMPTY_DATABASE: Names = {
  functions: new Map(),
  operators: new Map(),
  types: new Map(),
  sources: new Map(),
  relatives: new Map(),
};

export class Recorder extends Upstreams {
  readonly received: Received[] = [];
  answer: (call: Received) => Json = () => ({});
  readonly #offered = new Map<string, Map<string, JsonObject>>();

  constructor(private readonly policy: Policy) {
    super([], { limits: policy.limits, redactor: new Redactor(), log: () => {} });
    for (const tool of policy.catalog.byListedName.values())
      if (tool.definition) this.offer(tool, tool.definition);
  }

  offer({ server, name }: Tool, definition: JsonObject): void {
    this.#offered.set(server, (this.#offered.get(server) ?? new Map()).set(name, definition));
    this.generation++;
  }

  override get(server: string): Upstream & { names(): Promise<Names> } {
    const channel: Channel = {
      definitions: this.#offered.get(server) ?? new Map(),
      stateless: false,
      release: () => {},
      request: async (_method, params) => {
        const tool = this.policy.catalog.tools.get(`${server}.${params.name}`) as Tool;
        const call = { tool, args: asObject(params.arguments), meta: asObject(params._meta) };
        this.received.push(call);
        const data = this.answer(call);
        const content = [{ type: "text", text: stringifyJson(data) }];
        return { result: isObject(data) ? { content, structuredContent: data } : { content } };
      },
    };
    return {
      lastSeen: channel.definitions,
      held: () => channel,
      open: async () => channel,
      names: async () => EMPTY_DATABASE,
    };
  }
}
