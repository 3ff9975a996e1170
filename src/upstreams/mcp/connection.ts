import { setTimeout as sleep } from "node:timers/promises";
import type { Launch } from "../../config/launch.ts";
import { asObject, type JsonObject } from "../../model/json.ts";
import {
  ABOUT_SERVER,
  LIST_CHANGES,
  LOG_LEVELS,
  ROOTS_SETTLE_MS,
  STATELESS_REVISION,
} from "../../model/protocol.ts";
import { DAY_MS, MINUTE_MS } from "../../model/time.ts";
import { type Caller, Cancellation, type Reply } from "../caller.ts";
import { readPages } from "../pages.ts";
import { type Channel, type Definitions, UpstreamFailure } from "../upstream.ts";
import { Backchannel } from "./backchannel.ts";
import type { Connector } from "./connector.ts";
import { envelope, type Greeting, shakeHands, statelessHeaders } from "./handshake.ts";
import { Rpc } from "./rpc.ts";
import type { Subscriptions } from "./subscriptions.ts";
import type { Environment } from "./transport.ts";

/** A server need not announce a change to its tools, so it is asked again this often. */
const DEFINITIONS_FRESH_MS = MINUTE_MS;

export interface ConnectionEvents {
  listed(definitions: Definitions): void;
  /** The server announced that one of its lists has changed. */
  changed(notification: string): void;
  closed(failure: UpstreamFailure): void;
}

export interface ConnectionPlan {
  launch: Launch;
  connector: Connector;
  environment: Environment;
  subscriptions: Subscriptions;
  preferStateless: boolean;
}

/** One MCP session with a server, in whichever revision the server speaks. */
export class Connection implements Channel {
  definitions: Definitions = new Map();
  /** Known after the handshake. */
  stateless = false;
  lastUsedAt = Date.now();
  readonly #rpc: Rpc;
  readonly #back: Backchannel;
  #holders = 0;
  #retired = false;
  #greeting: Greeting | undefined;
  #freshUntil = 0;
  #changes = 0;
  #refreshing: Promise<void> | undefined;
  #logLevel: string | undefined;
  /** The stateless revision's streams of updates, by URI. */
  readonly #streams = new Map<string, Cancellation>();

  constructor(
    private readonly plan: ConnectionPlan,
    private readonly events: ConnectionEvents,
  ) {
    this.#back = new Backchannel(plan.subscriptions);
    this.#rpc = new Rpc(plan.connector, plan.environment, {
      closed: events.closed,
      request: (id, method, params, suspects) => this.#back.request(id, method, params, suspects),
      notification: (method, params, suspects) => {
        if (Object.values<string>(LIST_CHANGES).includes(method)) void this.#onListChanged(method);
        else this.#back.notification(method, params, suspects);
      },
    });
  }

  get ready(): boolean {
    return Date.now() < this.#freshUntil;
  }

  /** Calls that hold this connection, and resources that are followed through it. */
  get users(): number {
    return this.#holders + this.plan.subscriptions.uris.length;
  }

  hold(caller: Caller | undefined): void {
    this.#holders++;
    if (caller) this.#back.serve(caller);
  }

  release(): void {
    this.#holders--;
    this.lastUsedAt = Date.now();
    if (this.#retired) this.retire();
  }

  /** Closes as soon as no call holds it. */
  retire(): void {
    this.#retired = true;
    if (this.#holders === 0) void this.close();
  }

  /** Shakes hands if that is still to do, and reads the server's tools. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.#refresh().finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  request(
    method: string,
    params: JsonObject,
    caller: Caller,
    headers?: Record<string, string>,
  ): Promise<Reply> {
    if (method === "resources/subscribe") return this.#subscribe(String(params.uri), caller);
    if (this.stateless) return this.#send(method, params, caller, undefined, headers);
    if (caller.logLevel !== undefined) this.#hearLogsFrom(caller.logLevel);
    const replied = this.#send(method, params, caller, undefined, headers);
    if (params.task === undefined) return replied;
    return replied.then((reply) => {
      this.#back.ownTask(asObject(reply.result?.task).taskId, caller);
      return reply;
    });
  }

  rootsChanged(session: object): void {
    if (!this.stateless && this.#back.servesOnly(session))
      void this.#rpc.notify("notifications/roots/list_changed");
  }

  close(failure?: UpstreamFailure): Promise<void> {
    return this.#rpc.close(failure);
  }

  readonly #send = (
    method: string,
    params: JsonObject,
    caller?: Caller,
    stream?: Cancellation,
    own?: Record<string, string>,
  ): Promise<Reply> => {
    const timeoutMs = stream ? 20 * DAY_MS : this.plan.launch.timeoutMs;
    const cancellation = stream ?? caller?.cancellation;
    if (!this.stateless)
      return this.#rpc.request(method, params, {
        timeoutMs,
        caller,
        cancellation,
        headers: own ? { ...this.#rpc.headers, ...own } : this.#rpc.headers,
      });
    const _meta = {
      ...asObject(params._meta),
      ...envelope(caller?.stateless ? caller.capabilities : {}, caller?.logLevel),
    };
    const headers = statelessHeaders(
      method,
      params,
      method === "tools/call" ? this.definitions.get(String(params.name)) : undefined,
    );
    if (own) Object.assign(headers, own);
    return this.#rpc.request(method, { ...params, _meta }, { timeoutMs, caller, cancellation, headers });
  };

  /** For requests whose failure costs nothing but news. */
  #sendAside(method: string, params: JsonObject, stream?: Cancellation): void {
    this.#send(method, params, undefined, stream).catch(() => {});
  }

  #offers(feature: string): JsonObject | undefined {
    const offered = asObject(this.#greeting?.offer.capabilities)[feature];
    return offered === undefined ? undefined : asObject(offered);
  }

  /** The server logs at the most detailed level that any caller wants, and each caller's own is applied later. */
  #hearLogsFrom(level: string): void {
    const isHeard =
      this.#logLevel !== undefined && LOG_LEVELS.indexOf(this.#logLevel) <= LOG_LEVELS.indexOf(level);
    if (isHeard || !this.#offers("logging")) return;
    this.#logLevel = level;
    this.#sendAside("logging/setLevel", { level });
  }

  async #subscribe(uri: string, caller: Caller): Promise<Reply> {
    const reply = this.stateless ? { result: {} } : await this.#send("resources/subscribe", { uri }, caller);
    if (!reply.result) return reply;
    if (this.stateless) this.#follow(uri);
    this.plan.subscriptions.add(uri, caller);
    return reply;
  }

  #follow(uri: string): void {
    if (!this.stateless) this.#sendAside("resources/subscribe", { uri });
    else if (!this.#streams.has(uri)) {
      const stream = new Cancellation();
      this.#streams.set(uri, stream);
      this.#sendAside("subscriptions/listen", { notifications: { resourceSubscriptions: [uri] } }, stream);
    }
  }

  readonly #unfollow = (uri: string): void => {
    if (!this.stateless) this.#sendAside("resources/unsubscribe", { uri });
    this.#streams.get(uri)?.cancel();
    this.#streams.delete(uri);
  };

  async #onListChanged(notification: string): Promise<void> {
    if (notification === LIST_CHANGES.toolsListChanged) {
      this.#changes++;
      this.#freshUntil = 0;
      // A failure closes the connection, and the next call reports it.
      await this.refresh().catch(() => {});
    }
    this.events.changed(notification);
  }

  async #refresh(): Promise<void> {
    try {
      const isNew = !this.#greeting;
      if (isNew) await this.#open();
      // A change announced while the list was read may have missed it.
      for (let rounds = 0, seen = -1; seen !== this.#changes && rounds < 5; rounds++) {
        seen = this.#changes;
        this.definitions = await this.#listTools();
      }
      if (isNew && this.#back.rootsAsked) await this.#back.rootsAsked.then(() => sleep(ROOTS_SETTLE_MS));
    } catch (error) {
      if (error instanceof UpstreamFailure) void this.close(error);
      throw error;
    }
    this.#freshUntil = Date.now() + DEFINITIONS_FRESH_MS;
    this.events.listed(this.definitions);
  }

  async #open(): Promise<void> {
    const { launch, preferStateless, subscriptions } = this.plan;
    this.#greeting = await shakeHands(this.#rpc, launch, preferStateless);
    this.stateless = this.#greeting.revision === STATELESS_REVISION;
    const announced = Object.keys(LIST_CHANGES).filter(
      (name) => this.#offers(name.replace("ListChanged", ""))?.listChanged,
    );
    if (this.stateless && announced.length > 0) {
      this.#sendAside(
        "subscriptions/listen",
        { notifications: Object.fromEntries(announced.map((name) => [name, true])) },
        new Cancellation(),
      );
    }
    subscriptions.onLastGone = this.#unfollow;
    for (const uri of subscriptions.uris) this.#follow(uri);
  }

  async #listTools(): Promise<Definitions> {
    const tools = await readPages(this.#send, "tools/list", "tools").catch((error: unknown) => {
      if (error instanceof UpstreamFailure && error.delivery === "rejected" && !this.#offers("tools"))
        return [];
      throw error;
    });
    const { instructions, capabilities, serverInfo } = asObject(this.#greeting?.offer);
    return new Map<string, JsonObject>([
      ...tools.map((tool): [string, JsonObject] => [String(tool.name), tool]),
      [ABOUT_SERVER, { instructions, capabilities, serverInfo }],
    ]);
  }
}
