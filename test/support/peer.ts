// A bare MCP client of any revision, which keeps all that /mcp says to it.
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Remit } from "./remit.ts";

export const STATELESS = "2026-07-28";
const CAPABILITIES = {
  sampling: {},
  elicitation: {},
  roots: {},
  extensions: { "io.modelcontextprotocol/tasks": {} },
};

export class Peer {
  /** Notifications and requests, in their order. */
  readonly heard = [];
  /** The result for each request that it gets. */
  answer: object = {};
  session: string | undefined;
  greeting;
  #lastId = 0;

  /** Set `grant` to go on in the same session with another token. */
  constructor(
    private readonly remit: Remit,
    public grant,
    readonly revision = "2025-11-25",
    private readonly capabilities: object = CAPABILITIES,
  ) {}

  async open() {
    const { revision: protocolVersion, capabilities } = this;
    const opening = { protocolVersion, capabilities, clientInfo: { name: "peer", version: "1" } };
    const reply = await (protocolVersion === STATELESS
      ? this.rpc("server/discover")
      : this.rpc("initialize", opening));
    this.greeting = reply.result;
    this.session = reply.headers.get("mcp-session-id") ?? undefined;
    return this;
  }

  async rpc(method: string, params = {}, { id = ++this.#lastId, signal = undefined } = {}) {
    const stateless = this.revision === STATELESS;
    const name = params.taskId ?? params.uri ?? params.name;
    const envelope = stateless && {
      _meta: {
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": this.capabilities,
        ...params._meta,
      },
    };
    const headers = stateless ? { "mcp-method": method, ...(name && { "mcp-name": name }) } : {};
    const response = await this.post(
      { jsonrpc: "2.0", id, method, params: { ...params, ...envelope } },
      headers,
      signal,
    );
    const [{ result, error } = {}] = await this.read(response);
    const refusal = (result?._meta ?? error?.data)?.["remit/refusal"];
    return {
      status: response.status,
      headers: response.headers,
      result,
      error,
      refusal,
      text: JSON.stringify({ result, error }),
    };
  }

  call(name: string, args: object = {}, more: object = {}) {
    return this.rpc("tools/call", { name, arguments: args, ...more });
  }

  notify(method: string, params?: object) {
    return this.post({ jsonrpc: "2.0", method, params });
  }

  post(message: object, headers = {}, signal = undefined) {
    return this.http("POST", { body: JSON.stringify(message), signal }, headers);
  }

  http(method: string, init = {}, headers = {}) {
    return fetch(`${this.remit.url}/mcp`, {
      method,
      ...init,
      headers: {
        authorization: `Bearer ${this.grant.token}`,
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        // Earlier revisions have no such header.
        ...(this.revision >= "2025-06-18" && { "mcp-protocol-version": this.revision }),
        ...(this.session && { "mcp-session-id": this.session }),
        ...headers,
      },
    });
  }

  /** Opens the session's own stream. */
  async listen() {
    const response = await this.http("GET");
    return { response, ended: this.read(response).catch(() => "broken") };
  }

  /** The parameters of each message of that method so far. */
  paramsOf(method: string) {
    return this.heard.filter((message) => message.method === method).map(({ params }) => params);
  }

  /** Returns the responses in a body, and takes in the rest. */
  async read(response: Response) {
    if (!response.headers.get("content-type")?.startsWith("text/event-stream"))
      return [JSON.parse((await response.text()) || "[]")].flat();
    const responses = [];
    for await (const { data } of response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())) {
      // From 2025-11-25 on, an empty event may open a stream, to give it an id.
      if (!data && this.revision === "2025-11-25") continue;
      const message = JSON.parse(data);
      (message.method ? this.heard : responses).push(message);
      if (message.method && message.id !== undefined)
        await this.post({ jsonrpc: "2.0", id: message.id, result: this.answer });
    }
    return responses;
  }
}

/** Starts a run of the user `ana`, and greets /mcp with its grant. */
export async function joinRun(remit: Remit, agent: string, revision?: string, capabilities?: object) {
  return new Peer(remit, await remit.startRun(agent, { user: "ana" }), revision, capabilities).open();
}
