import { lineageOf } from "../model/grant.ts";
import { asObject, type JsonObject, own } from "../model/json.ts";
import { ASKS, LOG_LEVELS, RPC_ERROR } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import { shorten } from "../model/text.ts";
import type { Tool } from "../policy/catalog.ts";
import { now } from "../store/clock.ts";
import { type Caller, type Cancellation, errorReply, type Reply } from "../upstreams/caller.ts";
import type { Call, Client } from "./call.ts";
import type { Capability } from "./capability.ts";
import { isReadable } from "./resources.ts";

export interface Checkpoint {
  call(capability: Capability, call: Call, client: Client): Promise<Reply | Refusal>;
  /** Whether the grant is live now. It records nothing. */
  isLive(capability: Capability): Promise<boolean>;
  takeLabels(capability: Capability, entry: Tool, method: string): Promise<void>;
}

/** What a server may tell a client. Any other notification stops here. */
const PASSED = new Set([
  "notifications/progress",
  "notifications/message",
  "notifications/resources/updated",
  "notifications/tasks/status",
  "notifications/elicitation/complete",
]);

/** A server's request as a call, so that it is granted, counted and recorded like one. */
export function askCall(
  { policy }: Capability,
  server: string,
  method: string,
  params: JsonObject,
  serve: Call["serve"],
): Call {
  const kind = own(ASKS, method);
  const name = `${server}.ask:${kind ?? shorten(method, 64)}`;
  return { name, tool: kind ? policy.catalog.tools.get(name) : undefined, args: params, serve };
}

/** The client as one server sees it: all that the server says to it or asks of it is checked first. */
export class GuardedCaller implements Caller {
  readonly session: object;
  readonly stateless: boolean;
  /** Notifications that wait for the store's word. Later ones, and the result, must not overtake them. */
  backlog: Promise<void> | undefined;
  /** Absent for Remit's own calls, which follow no redirect. */
  redirect: Caller["redirect"];
  /** The client may move on to another step while the server is still at work. That must widen nothing. */
  readonly #origin: Capability;

  constructor(
    private readonly checkpoint: Checkpoint,
    private readonly client: Client,
    private readonly server: string,
    readonly cancellation: Cancellation = client.cancellation,
    /** For Remit's own calls, whose logs and progress are none of the client's business. */
    private readonly isMuted = false,
  ) {
    this.session = client.session;
    this.#origin = client.capability;
    this.stateless = client.stateless;
  }

  get logLevel(): string | undefined {
    return this.client.logLevel;
  }

  /** Without those that the step would refuse. */
  get capabilities(): JsonObject {
    const { permits } = this.client.capability.scope;
    const granted = (name: string): boolean =>
      name === "extensions" || permits.has(`${this.server}.ask:${name}`);
    return Object.fromEntries(Object.entries(this.client.capabilities).filter(([name]) => granted(name)));
  }

  notify(method: string, params: JsonObject): void {
    const { capability } = this.client;
    const permits = capability.permitsOn(this.server);
    if (this.isMuted || !PASSED.has(method) || permits.length === 0) return;
    if (method === "notifications/tasks/status" && this.#hasMovedOn()) return;
    if (method === "notifications/resources/updated" && !this.#mayRead(String(params.uri))) return;
    // Free text could quote a field that the step withholds.
    const filters = [...permits, ...this.#origin.permitsOn(this.server)].some((permit) =>
      capability.policy.hides(permit),
    );
    if (method === "notifications/message" && (filters || !this.#wants(String(params.level)))) return;
    const {
      progressToken,
      progress,
      total,
      uri,
      taskId,
      status,
      createdAt,
      lastUpdatedAt,
      ttl,
      elicitationId,
    } = params;
    const passed = filters
      ? { progressToken, progress, total, uri, taskId, status, createdAt, lastUpdatedAt, ttl, elicitationId }
      : params;
    // Progress belongs to a call that was admitted. The rest can come at any time.
    const isProgress = method === "notifications/progress";
    if (isProgress && !this.backlog) {
      this.client.notify(method, passed);
      return;
    }
    const mayPass = isProgress || this.#mayStillTell(capability);
    this.backlog = Promise.all([mayPass, this.backlog]).then(([passes]) => {
      if (passes) this.client.notify(method, passed);
    });
  }

  pause(): void {
    this.client.pause?.();
  }

  async ask(method: string, params: JsonObject, cancellation: Cancellation): Promise<Reply> {
    const { client, server } = this;
    const serve = async (): Promise<Reply> => {
      if (method === "roots/list" && client.roots) return { result: client.roots };
      if (client.stateless)
        return errorReply(
          RPC_ERROR.methodNotFound,
          `Remit cannot translate ${method} for a client of revision 2026-07-28.`,
        );
      const supported = asObject(client.capabilities)[own(ASKS, method) ?? ""] !== undefined;
      return supported
        ? client.ask(method, params, cancellation)
        : errorReply(RPC_ERROR.methodNotFound, `The client does not support ${method}.`);
    };
    const asked = askCall(client.capability, server, method, params, serve);
    const wasGranted = this.#origin.scope.permits.has(asked.name);
    const reply = await this.checkpoint.call(wasGranted ? client.capability : this.#origin, asked, client);
    return reply instanceof Refusal
      ? errorReply(RPC_ERROR.refused, `Remit refuses ${shorten(method, 64)}: ${reply.message}`)
      : reply;
  }

  async #mayStillTell(capability: Capability): Promise<boolean> {
    return (await this.checkpoint.isLive(capability)) && !capability.hasLost(this.server);
  }

  #hasMovedOn(): boolean {
    return lineageOf(this.client.capability.grant) !== lineageOf(this.#origin.grant);
  }

  #mayRead(uri: string): boolean {
    const { capability } = this.client;
    return capability.usablePermits(now()).some(({ tool }) => {
      const entry = capability.policy.catalog.tools.get(tool);
      return (
        entry?.kind === "resource" &&
        entry.server === this.server &&
        isReadable(capability, entry, "uri", uri)
      );
    });
  }

  #wants(level: string): boolean {
    const { logLevel, stateless } = this.client;
    return logLevel === undefined ? !stateless : LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(logLevel);
  }
}
