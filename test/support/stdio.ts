// Clients of `remit stdio`: the official ones, and raw lines.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  ElicitRequestSchema,
  ListRootsRequestSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { eventually } from "./expectations.ts";
import { CLI, type Project } from "./project.ts";
import { type NodeProcess, onCleanup, parseJsonLines } from "./resources.ts";

export interface ClientOptions {
  /** Further options of `remit stdio`. */
  args?: string[];
  cwd?: string;
  /** Whether the client can ask its user. By default it can. */
  elicits?: boolean;
  roots?: string[];
}

/** A connected client, with what its user was asked and what it was told. */
export class Hosted {
  readonly questions: string[] = [];
  listChanges = 0;
  /** What the user does with a question: `accept`, `decline` or `cancel`. */
  answer: () => string | Promise<string> = () => "cancel";

  constructor(readonly client) {}

  async tools(): Promise<string[]> {
    return (await this.client.listTools()).tools.map(({ name }) => name).sort();
  }

  /** In the shape that `expectAllowed` and `expectRefused` take. */
  async call(name: string, args: object = {}) {
    const result = await this.client.callTool({ name, arguments: args });
    return { status: 200, result, refusal: result._meta?.["remit/refusal"], text: JSON.stringify(result) };
  }

  request(step: string, more: object = {}) {
    return this.call("remit__request_capability", { step, reason: "The task needs it.", ...more });
  }
}

const V1_SCHEMAS = {
  "elicitation/create": ElicitRequestSchema,
  "roots/list": ListRootsRequestSchema,
  "notifications/tools/list_changed": ToolListChangedNotificationSchema,
};

function connector(ClientClass, Transport, { stateless = false, keyOf = (method) => method } = {}) {
  return async (project: Project, agent: string, options: ClientOptions = {}) => {
    const { args = [], cwd = project.folder, elicits = true, roots } = options;
    const client = new ClientClass(
      { name: "remit-test", version: "1.0.0" },
      {
        capabilities: {
          ...(elicits && { elicitation: { form: {} } }),
          ...(roots && { roots: { listChanged: true } }),
        },
        ...(stateless && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
      },
    );
    const hosted = new Hosted(client);
    if (elicits) {
      client.setRequestHandler(keyOf("elicitation/create"), async ({ params }) => {
        hosted.questions.push(params.message);
        const action = await hosted.answer();
        return action === "accept" ? { action, content: {} } : { action };
      });
    }
    if (roots)
      client.setRequestHandler(keyOf("roots/list"), () => ({ roots: roots.map((uri) => ({ uri })) }));
    client.setNotificationHandler(keyOf("notifications/tools/list_changed"), () => {
      hosted.listChanges++;
    });
    onCleanup(() => client.close());
    await client.connect(
      new Transport({
        command: process.execPath,
        args: [CLI, "stdio", "--config", project.path("remit.yaml"), "--agent", agent, ...args],
        env: project.env,
        cwd,
      }),
    );
    if (stateless) await client.listen({ toolsListChanged: true });
    return hosted;
  };
}

export const hostV1 = connector(ClientV1, TransportV1, { keyOf: (method) => V1_SCHEMAS[method] });
export const hostV2 = connector(Client, StdioClientTransport);
export const hostStateless = connector(Client, StdioClientTransport, { stateless: true });

/** For `describe.each`. */
export const stdioClients = [
  { name: "1.x", host: hostV1, stateless: false },
  { name: "2.x", host: hostV2, stateless: false },
  { name: "2.x on 2026-07-28", host: hostStateless, stateless: true },
];

/** `remit stdio` with no client in between. */
export class RawLines {
  readonly process: NodeProcess;
  #nextId = 1;

  constructor(project: Project, ...args: string[]) {
    this.process = project.spawn("stdio", ...args);
  }

  write(message: object | string) {
    const line = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
    this.process.child.stdin.write(`${line}\n`);
  }

  /** Every whole line of standard output. Throws if one is not JSON. */
  messages() {
    const { stdout } = this.process;
    return parseJsonLines(stdout.slice(0, stdout.lastIndexOf("\n") + 1));
  }

  async next(matches: (message) => boolean) {
    await eventually(() => this.messages().some(matches) || this.process.stderr).toBe(true);
    return this.messages().find(matches);
  }

  async rpc(method: string, params?: object) {
    const id = this.#nextId++;
    this.write({ id, method, params });
    const { result, error } = await this.next((message) => message.id === id);
    const refusal = result?._meta?.["remit/refusal"];
    return { status: 200, result, error, refusal, text: JSON.stringify(result ?? error) };
  }

  call(name: string, args: object = {}, more: object = {}) {
    return this.rpc("tools/call", { name, arguments: args, ...more });
  }

  async greet(capabilities: object = {}) {
    const clientInfo = { name: "remit-test", version: "1.0.0" };
    await this.rpc("initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo });
    this.write({ method: "notifications/initialized" });
    return this;
  }

  /** Closes its input, and returns its exit status. */
  async end() {
    const { child } = this.process;
    child.stdin.end();
    await eventually(() => child.exitCode).not.toBeNull();
    return child.exitCode;
  }
}
