// MCP servers to put behind Remit. Each logs what it receives, so a test can show what reached it.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeEach } from "vitest";
import { NodeProcess, parseJsonLines, tempFolder } from "./resources.ts";

/** What a tool does when called. By default it returns its arguments, as JSON text and structured content. */
export interface Behaviour {
  result?: object;
  /** Returns the one that its first argument names, or fails. */
  records?: Record<string, object>;
  /** The result as JSON text, for what JSON.stringify cannot write. */
  rawResult?: string;
  error?: { code: number; message: string };
  /** Returns the server's environment and the request's headers. */
  leak?: boolean;
  delayMs?: number;
  hang?: boolean;
  crash?: boolean;
}

export interface Script {
  /** MCP tool definitions by name; `does` is left out of the listing. */
  tools: Record<string, { inputSchema: object; does?: Behaviour; [field: string]: unknown }>;
  /** Fixed results for other methods, such as `resources/list`. */
  methods?: Record<string, object>;
  /** What it calls itself, and what it offers beside tools. */
  name?: string;
  capabilities?: object;
  pageSize?: number;
  protocolVersion?: string;
  /** Over HTTP, answer with an event stream instead of JSON. */
  eventStream?: boolean;
}

/** A tool from its arguments' types or schemas: `tool({ id: "string", "note?": { maxLength: 9 } })`. */
export function tool(args: Record<string, string | object> = {}, does?: Behaviour) {
  const properties = Object.entries(args).map(([name, type]) => [
    name.replace(/\?$/, ""),
    typeof type === "string" ? { type } : type,
  ]);
  const required = Object.keys(args).filter((name) => !name.endsWith("?"));
  return { inputSchema: { type: "object", properties: Object.fromEntries(properties), required }, does };
}

export const fixturePath = (name: string) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

const upstreams: Upstream[] = [];

beforeEach(() => {
  for (const upstream of upstreams) upstream.forgetMessages();
});

export abstract class Upstream {
  protected readonly folder = tempFolder();
  protected readonly logFile = join(this.folder, "log.jsonl");
  #forgotten = 0;

  /** The `args` of a server whose `command` is `node`, ready to put into YAML. */
  abstract readonly args: string;

  constructor() {
    writeFileSync(this.logFile, "");
    upstreams.push(this);
  }

  /** Everything the server has ever logged, as text. */
  log() {
    return readFileSync(this.logFile, "utf8");
  }

  /** The JSON-RPC messages received during this test, each with its `raw` text, `pid` and HTTP `headers`. */
  messages() {
    return parseJsonLines(this.log())
      .slice(this.#forgotten)
      .filter((entry) => entry.raw)
      .map((entry) => ({ ...JSON.parse(entry.raw), ...entry }));
  }

  /** The tool calls received during this test. */
  calls() {
    return this.messages()
      .filter(({ method }) => method === "tools/call")
      .map(({ params }) => ({ name: params.name, arguments: params.arguments }));
  }

  forgetMessages() {
    this.#forgotten = parseJsonLines(this.log()).length;
  }
}

/** The scripted server in test/fixtures/mcp-server.mjs. */
export class Fixture extends Upstream {
  readonly #scriptFile = join(this.folder, "script.json");
  readonly #argv = [fixturePath("mcp-server.mjs"), this.#scriptFile, this.logFile];
  readonly args = JSON.stringify(this.#argv);

  constructor(script: Script) {
    super();
    this.rewrite(script);
  }

  /** Takes effect at once, also in running processes, which announce it over stdio. */
  rewrite(script: Script) {
    writeFileSync(`${this.#scriptFile}.new`, JSON.stringify(script));
    renameSync(`${this.#scriptFile}.new`, this.#scriptFile);
  }

  /** Serves Streamable HTTP on a free loopback port. */
  async listen() {
    const server = new NodeProcess([...this.#argv, "--http"]);
    const url = await server.firstLine();
    return { url, host: new URL(url).hostname, stop: () => server.stop() };
  }

  /** The `pid`, `env` and `cwd` of every process started so far. */
  processes() {
    return parseJsonLines(this.log()).filter((entry) => entry.env);
  }
}

/** The real @modelcontextprotocol/server-filesystem, itself allowed into all of `root`. */
export class FilesystemServer extends Upstream {
  readonly args: string;

  constructor(root: string) {
    super();
    const main = createRequire(import.meta.url).resolve(
      "@modelcontextprotocol/server-filesystem/dist/index.js",
    );
    this.args = JSON.stringify([fixturePath("recorder.mjs"), this.logFile, main, root]);
  }
}
