import type { Launch } from "../../config/launch.ts";
import { asArray, asObject, isObject, type JsonObject } from "../../model/json.ts";
import {
  encodeHeaderValue,
  HANDSHAKE_REVISIONS,
  IMPLEMENTATION,
  META,
  STATELESS_REVISION,
} from "../../model/protocol.ts";
import { shorten } from "../../model/text.ts";
import { MINUTE_MS } from "../../model/time.ts";
import { type Channel, type Definitions, type Exchange, type Reply, UpstreamFailure } from "../upstream.ts";
import { Rpc } from "./rpc.ts";
import type { Environment, Transport, TransportEvents } from "./transport.ts";

const MOST_PAGES = 1000;
/** A server need not announce a change to its tools, so it is asked again this often. */
const DEFINITIONS_FRESH_MS = MINUTE_MS;

export interface ConnectionEvents {
  listed(definitions: Definitions): void;
  closed(failure: UpstreamFailure): void;
}

/** One MCP session with a server, in whichever revision the server speaks. */
export class Connection implements Channel {
  definitions: Definitions = new Map();
  /** Calls that hold this connection. */
  users = 0;
  lastUsedAt = Date.now();
  readonly #rpc: Rpc;
  #revision: string | undefined;
  #offersTools = true;
  #freshUntil = 0;
  #changes = 0;
  #refreshing: Promise<void> | undefined;

  constructor(
    private readonly launch: Launch,
    connect: (events: TransportEvents) => Transport,
    environment: Environment,
    private readonly events: ConnectionEvents,
  ) {
    this.#rpc = new Rpc(connect, environment, {
      closed: events.closed,
      notification: (method) => {
        if (method !== "notifications/tools/list_changed") return;
        this.#changes++;
        this.#freshUntil = 0;
        // A failure closes the connection, and the next call reports it.
        this.refresh().catch(() => {});
      },
    });
  }

  get ready(): boolean {
    return Date.now() < this.#freshUntil;
  }

  /** Shakes hands if that is still to do, and reads the server's tools. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.#refresh().finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  request(method: string, params: JsonObject, exchange?: Exchange): Promise<Reply> {
    const { timeoutMs } = this.launch;
    if (this.#revision !== STATELESS_REVISION)
      return this.#rpc.request(method, params, { timeoutMs, exchange, headers: this.#rpc.headers });
    const headers: Record<string, string> = { ...this.#rpc.headers, "mcp-method": method };
    if (typeof params.name === "string") headers["mcp-name"] = encodeHeaderValue(params.name);
    const envelope = {
      [META.revision]: STATELESS_REVISION,
      [META.clientInfo]: IMPLEMENTATION,
      [META.clientCapabilities]: {},
    };
    return this.#rpc.request(
      method,
      { ...params, _meta: { ...asObject(params._meta), ...envelope } },
      { timeoutMs, exchange, headers },
    );
  }

  release(): void {
    this.users--;
    this.lastUsedAt = Date.now();
  }

  close(failure?: UpstreamFailure): Promise<void> {
    return this.#rpc.close(failure);
  }

  async #refresh(): Promise<void> {
    try {
      if (!this.#revision) await this.#shakeHands();
      // A change announced while the list was read may have missed it.
      for (let rounds = 0, seen = -1; seen !== this.#changes && rounds < 5; rounds++) {
        seen = this.#changes;
        this.definitions = await this.#listTools();
      }
    } catch (error) {
      if (!(error instanceof UpstreamFailure)) throw error;
      void this.close(error);
      throw error;
    }
    this.#freshUntil = Date.now() + DEFINITIONS_FRESH_MS;
    this.events.listed(this.definitions);
  }

  async #shakeHands(): Promise<void> {
    const opening = { protocolVersion: HANDSHAKE_REVISIONS[0], capabilities: {}, clientInfo: IMPLEMENTATION };
    let { result, error } = await this.request("initialize", opening);
    if (result) {
      this.#speak(String(result.protocolVersion), HANDSHAKE_REVISIONS);
      await this.#rpc.notify("notifications/initialized");
    } else {
      this.#speak(STATELESS_REVISION, [STATELESS_REVISION]);
      result = (await this.request("server/discover", {})).result;
      if (!result) throw refusedBy("initialize", error);
    }
    this.#offersTools = asObject(result.capabilities).tools !== undefined;
  }

  #speak(revision: string, known: readonly string[]): void {
    if (!known.includes(revision))
      throw new UpstreamFailure("unsent", `speaks the unknown MCP revision ${shorten(revision, 20)}`);
    this.#revision = revision;
    this.#rpc.headers = { "mcp-protocol-version": revision };
  }

  async #listTools(): Promise<Definitions> {
    const definitions = new Map<string, JsonObject>();
    for (let page = 0, params: JsonObject = {}; page < MOST_PAGES; page++) {
      const { result, error } = await this.request("tools/list", params);
      if (!result && !this.#offersTools) return definitions;
      if (!result) throw refusedBy("tools/list", error);
      for (const tool of asArray(result.tools).filter(isObject)) definitions.set(String(tool.name), tool);
      if (!result.nextCursor) return definitions;
      params = { cursor: result.nextCursor };
    }
    throw new UpstreamFailure("unsent", `lists more than ${MOST_PAGES} pages of tools`);
  }
}

function refusedBy(method: string, error: JsonObject | undefined): UpstreamFailure {
  return new UpstreamFailure(
    "unsent",
    `refused ${method}`,
    `It said: ${shorten(String(error?.message), 300)}`,
  );
}
