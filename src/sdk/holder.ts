import type { ArtifactView } from "../broker/delegations.ts";
import type { JsonObject } from "../model/json.ts";
import { toJson } from "../model/to-json.ts";
import type { Access, Delegator } from "./backend.ts";
import type {
  AgentTypes,
  ArgumentsOf,
  CallOptions,
  Manifest,
  OnceOptions,
  StepOf,
  Tool,
  ToolOf,
  ToolResult,
} from "./types.ts";

/** What a run and a sub-agent have in common: a grant, its tools, and sub-agents of their own. */
export abstract class Holder<Agent extends AgentTypes, Step extends StepOf<Agent>> {
  protected abstract use<Result>(work: (access: Access) => Promise<Result>): Promise<Result>;
  /** On whose authority sub-agents are started and heard. */
  protected abstract delegator: Delegator;
  protected abstract childFor(grant: Access["grant"]): Child<Agent, Step>;

  /** The tools that the grant shows now. */
  async tools(): Promise<Tool[]> {
    const definitions = await this.use((access) => access.list());
    return definitions.map((definition) =>
      toolFor(definition, (args, options) => this.#call(String(definition.name), args, options)),
    );
  }

  /** Returns the tool's result, its own errors included. Throws a `RefusalError` if Remit refuses. */
  call<Name extends ToolOf<Agent, Step>>(
    name: Name,
    args: ArgumentsOf<Agent, Step, Name>,
    options?: CallOptions,
  ): Promise<ToolResult> {
    return this.#call(name, args, options);
  }

  async delegate(manifest: Manifest, { idempotencyKey }: OnceOptions = {}): Promise<Child<Agent, Step>> {
    const body = toJson(manifest);
    return this.childFor(
      await this.use(({ grant }) => this.delegator.delegate(grant.grant, body, idempotencyKey)),
    );
  }

  /** What a sub-agent returned. The labels of an isolated one come with it. */
  artifactOf(child: { id: string } | string): Promise<ArtifactView> {
    return this.delegator.artifact(typeof child === "string" ? child : child.id);
  }

  /** The grant's token, for an MCP client of your own. */
  token(): Promise<string> {
    return this.use(async ({ grant }) => grant.token);
  }

  async #call(name: string, args: unknown = {}, options: CallOptions = {}): Promise<ToolResult> {
    // Copied before anything is awaited: what is checked and sent is what was passed.
    const copy = toJson(args);
    return this.use((access) => {
      options.signal?.throwIfAborted();
      return access.call(name, copy, options);
    });
  }
}

/** A sub-agent. It acts on its own grant alone, which is never renewed. */
export class Child<
  Agent extends AgentTypes = AgentTypes,
  Step extends StepOf<Agent> = StepOf<Agent>,
> extends Holder<Agent, Step> {
  /** Its grant's id. */
  readonly id: string;
  readonly #access: Access;
  readonly #accessFor: (grant: Access["grant"]) => Access;

  constructor(grant: Access["grant"], accessFor: (grant: Access["grant"]) => Access) {
    super();
    this.id = grant.grant;
    this.#access = accessFor(grant);
    this.#accessFor = accessFor;
  }

  /** Returns the artifact to the parent. The grant ends, with all below it. */
  async finish(artifact: unknown): Promise<void> {
    await this.#access.finish(toJson(artifact));
  }

  protected get delegator(): Delegator {
    return this.#access;
  }

  protected use<Result>(work: (access: Access) => Promise<Result>): Promise<Result> {
    return work(this.#access);
  }

  protected childFor(grant: Access["grant"]): Child<Agent, Step> {
    return new Child(grant, this.#accessFor);
  }
}

export function toolFor(definition: JsonObject, call: Tool["call"]): Tool {
  const { name, title, description, inputSchema, outputSchema, annotations } = definition;
  return { name, title, description, inputSchema, outputSchema, annotations, call } as Tool;
}
