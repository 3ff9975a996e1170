/** A server whose tools are functions of the program that embeds Remit. */
import type { FunctionTarget, Launch } from "../config/launch.ts";
import type { Config } from "../config/load.ts";
import { ConfigError, collectProblems } from "../config/problems.ts";
import { asObject, isObject, type Json, type JsonObject, own, stringifyJson } from "../model/json.ts";
import { messageOf } from "../model/text.ts";
import { describeDuration } from "../model/time.ts";
import { toJson } from "../model/to-json.ts";
import type { Caller, Reply } from "./caller.ts";
import type { Environment } from "./mcp/transport.ts";
import { type Channel, type Definitions, type Holder, type Upstream, UpstreamFailure } from "./upstream.ts";

type Validation<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | { readonly issues: readonly { readonly message: string }[] };

/** The parts of Standard Schema and Standard JSON Schema (standardschema.dev) that Remit uses. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validation<Output> | Promise<Validation<Output>>;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => object };
  };
}

export interface FunctionContext extends Holder {
  /** The server's `env`. Its secrets are removed from whatever the function returns or throws. */
  env: Readonly<Record<string, string>>;
  /** Aborts when the caller cancels, or the server's `timeout` passes. */
  readonly signal: AbortSignal;
}

export interface FunctionTool<Args = never> {
  description?: string;
  inputSchema: StandardSchema<Args> | { type: "object"; [keyword: string]: unknown };
  /** Returns text, any other JSON value, or nothing. What it throws becomes a result with `isError`. */
  run(args: Args, context: FunctionContext): unknown;
}

/** By server, then by tool. */
export type Functions = Record<string, Record<string, FunctionTool<unknown>>>;

/** Every declared tool of a `functions` server has a usable function. One that is not declared is never called. */
export function checkFunctions({ spec, placeOf }: Config, functions: Functions): void {
  collectProblems(placeOf, (report) => {
    for (const [server, tools] of Object.entries(functions)) {
      if (own(spec.servers, server)?.functions)
        for (const [name, tool] of Object.entries(tools)) definitionOf(server, name, tool);
      else
        report(
          ["servers"],
          `Functions were given for "${server}", which is no server with \`functions: true\`.`,
          "Give them by server, then by tool: { shop: { get_order } }.",
        );
    }
    for (const [server, { tools, functions: hasFunctions }] of Object.entries(spec.servers)) {
      const missing = hasFunctions
        ? Object.keys(tools).filter((name) => !own(own(functions, server), name))
        : [];
      for (const name of missing)
        report(
          ["servers", server, "tools", name],
          `No function was given for ${server}.${name}.`,
          "Add it to `functions`.",
        );
    }
  });
}

export class FunctionServer implements Upstream {
  readonly lastSeen: Definitions | undefined;

  /** Without `tools`, as in `remit serve`, the server is unavailable. */
  constructor(
    private readonly launch: Launch & { target: FunctionTarget },
    private readonly tools: Functions[string] | undefined,
    private readonly environment: Environment,
  ) {
    this.lastSeen =
      tools &&
      new Map(Object.entries(tools).map(([name, tool]) => [name, definitionOf(launch.server, name, tool)]));
  }

  get isAbsent(): boolean {
    return this.tools === undefined;
  }

  held(holder?: Holder): Channel | undefined {
    return (
      this.lastSeen && {
        definitions: this.lastSeen,
        stateless: false,
        request: (_method, params, caller) => this.#call(params, holder as Holder, caller),
        release: () => {},
      }
    );
  }

  async open(holder?: Holder): Promise<Channel> {
    const channel = this.held(holder);
    if (!channel) throw new UpstreamFailure("unsent", "runs only in the program that has its functions");
    return channel;
  }

  #call(params: JsonObject, { run, agent, user, tenant }: Holder, { cancellation }: Caller): Promise<Reply> {
    if (cancellation.cancelled) throw new UpstreamFailure("unsent", "was not called: the caller cancelled");
    const { target, timeoutMs } = this.launch;
    // Node makes the costly signal only when it is first asked for.
    const controller = new AbortController();
    const context = {
      run,
      agent,
      user,
      tenant,
      env: target.env,
      get signal() {
        return controller.signal;
      },
    };
    return new Promise((resolve, reject) => {
      const abandon = (why: string): void => {
        clearTimeout(timer);
        reject(new UpstreamFailure("unknown", why));
        controller.abort();
      };
      const timer = setTimeout(
        () => abandon(`did not answer within ${describeDuration(timeoutMs)}`),
        timeoutMs,
      );
      cancellation.onCancel = () => abandon("had not answered when the caller cancelled");
      this.#run(params, context)
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          cancellation.onCancel = undefined;
        });
    });
  }

  async #run({ name, arguments: args }: JsonObject, context: FunctionContext): Promise<Reply> {
    const { redactor, limits } = this.environment;
    const tool = this.tools?.[String(name)] as FunctionTool<unknown>;
    let returned: unknown;
    try {
      // The function gets a copy, since a plan still holds the checked value.
      const given = toJson(args);
      const validation = isStandard(tool.inputSchema)
        ? await tool.inputSchema["~standard"].validate(given)
        : { value: given };
      if (validation.issues) throw new Error(validation.issues.map(({ message }) => message).join("; "));
      returned = await tool.run(validation.value, context);
    } catch (error) {
      return {
        result: { isError: true, content: [{ type: "text", text: redactor.text(messageOf(error)) }] },
      };
    }
    if (returned === undefined) return { result: { content: [] } };
    const value = redactor.json(asResult(returned, redactor.text));
    const text = typeof value === "string" ? value : stringifyJson(value);
    if (Buffer.byteLength(text) > limits.result_bytes)
      throw new UpstreamFailure(
        "unknown",
        `returned more than ${limits.result_bytes} bytes (limits.result_bytes)`,
      );
    const content = [{ type: "text", text }];
    return { result: isObject(value) ? { content, structuredContent: value } : { content } };
  }
}

/** The function has run by now, so this failure must not look like one that is safe to repeat. */
function asResult(returned: unknown, redact: (text: string) => string): Json {
  try {
    return toJson(returned);
  } catch (error) {
    throw new UpstreamFailure("unknown", "returned a value that is not JSON", redact(messageOf(error)));
  }
}

function isStandard(schema: object): schema is StandardSchema {
  return "~standard" in schema;
}

function definitionOf(server: string, name: string, tool: FunctionTool<unknown>): JsonObject {
  try {
    const { description, inputSchema: schema, run } = tool;
    if (typeof run !== "function" || !schema) throw new Error("it needs `inputSchema` and `run`");
    const described = isStandard(schema)
      ? schema["~standard"].jsonSchema?.input({ target: "draft-2020-12" })
      : schema;
    if (!described) throw new Error("its schema's library does not offer Standard JSON Schema");
    const definition = asObject(toJson({ name, description, inputSchema: described }));
    if (asObject(definition.inputSchema).type !== "object") throw new Error("its input is not an object");
    return definition;
  } catch (error) {
    throw new ConfigError({
      cause: `The function ${server}.${name} cannot be a tool: ${messageOf(error)}.`,
      fix: "Give { inputSchema, run }, with a JSON Schema or a zod 4 schema of an object.",
    });
  }
}
