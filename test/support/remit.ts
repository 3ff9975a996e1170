// A running `remit serve`, seen as its users see it: through the HTTP API and /mcp.
import { expect } from "vitest";
import { Project, type ProjectOptions } from "./project.ts";
import type { NodeProcess } from "./resources.ts";

export interface Grant {
  run: string;
  grant: string;
  step: string;
  tools: string[];
  token: string;
  expires_at: string;
  /** Not in the API's reply: kept here to choose the credential for the run's later requests. */
  agent: string;
}

export interface RequestOptions {
  token?: string;
  /** A string is sent as it is; anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** Writes a project and serves it. */
export function serve(yaml: string, options?: ProjectOptions) {
  return new Remit(new Project(yaml, options)).start();
}

export class Remit {
  url = "";
  process: NodeProcess;
  readonly #credentials = new Map<string, Promise<string>>();
  #nextId = 1;

  constructor(readonly project: Project) {}

  async start(...options: string[]) {
    this.process = this.project.spawn("serve", "--port", "0", "--json", ...options);
    const line = await this.process.firstLine();
    const { url } = JSON.parse(line);
    if (!url) throw new Error(`remit serve did not start: ${line}`);
    this.url = url.replace(/\/$/, "");
    return this;
  }

  stop(signal?: NodeJS.Signals) {
    return this.process.stop(signal);
  }

  /** Comes back on another port. Pass "SIGKILL" for a crash. */
  async restart(signal?: NodeJS.Signals) {
    await this.stop(signal);
    await this.start();
  }

  credential(agent: string) {
    return this.token("--agent", agent);
  }

  operatorCredential() {
    return this.token("--operator");
  }

  /** What `remit token` prints for these options. */
  token(...options: string[]) {
    const key = options.join(" ");
    if (!this.#credentials.has(key)) this.#credentials.set(key, this.project.succeed("token", ...options));
    return this.#credentials.get(key);
  }

  forgetCredentials() {
    this.#credentials.clear();
  }

  /** Any request, such as `request("GET /healthz")`. */
  async request(route: string, { token, body, headers }: RequestOptions = {}) {
    const [method, path] = route.split(" ");
    const response = await fetch(this.url + path, {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = text && response.headers.get("content-type")?.includes("json");
    return { status: response.status, headers: response.headers, text, body: isJson && JSON.parse(text) };
  }

  async asAgent(agent: string, route: string, body?: unknown, headers?: Record<string, string>) {
    return this.request(route, { token: await this.credential(agent), body, headers });
  }

  async asOperator(route: string, body?: unknown) {
    return this.request(route, { token: await this.operatorCredential(), body });
  }

  // These three must succeed; use `asAgent` to see a refusal.

  startRun(agent: string, body: object) {
    return this.#grant(agent, "POST /v1/runs", body);
  }

  enterStep({ agent, run }: Grant, step: string, body: object = {}) {
    return this.#grant(agent, `POST /v1/runs/${run}/steps`, { step, ...body });
  }

  renew({ agent, run }: Grant) {
    return this.#grant(agent, `POST /v1/runs/${run}/renew`);
  }

  async #grant(agent: string, route: string, body?: object): Promise<Grant> {
    const reply = await this.asAgent(agent, route, body);
    expect(reply.status, reply.text).toBe(201);
    return { ...reply.body, agent };
  }

  /** Posts a message, or any text, to /mcp with no client in between. */
  async mcp({ token }: { token?: string }, message: unknown) {
    const headers = { accept: "application/json, text/event-stream" };
    const reply = await this.request("POST /mcp", { token, body: message, headers });
    const { result, error } = reply.body || {};
    return { ...reply, result, error, refusal: result?._meta?.["remit/refusal"] };
  }

  rpc(holder: { token?: string }, method: string, params?: object) {
    return this.mcp(holder, { jsonrpc: "2.0", id: this.#nextId++, method, params });
  }

  call(holder: { token?: string }, name: string, args: object = {}, _meta?: object) {
    return this.rpc(holder, "tools/call", { name, arguments: args, _meta });
  }

  /** The listed definitions, by name. */
  async tools(holder: { token: string }) {
    const { result, text } = await this.rpc(holder, "tools/list");
    expect(result, text).toBeDefined();
    return Object.fromEntries(result.tools.map((tool) => [tool.name, tool]));
  }
}
