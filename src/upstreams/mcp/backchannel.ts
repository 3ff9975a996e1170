/** What a server says unasked goes to the caller that caused it, or to nobody. */
import { LRUCache } from "lru-cache";
import { asObject, type Json, type JsonObject } from "../../model/json.ts";
import { META, RPC_ERROR } from "../../model/protocol.ts";
import { type Caller, Cancellation, errorReply, type Reply } from "../caller.ts";
import type { Subscriptions } from "./subscriptions.ts";

/** The callers whose requests a message may be about: one where the transport can tell, else all that wait. */
export type Suspects = Caller[];

export class Backchannel {
  /** The one client that has used this connection. Null once there have been several. */
  #patron: Caller | null | undefined;
  readonly #taskOwners = new LRUCache<string, Caller>({ max: 1000 });
  readonly #asking = new Map<Json, Cancellation>();
  /** The latest request for roots. */
  rootsAsked: Promise<unknown> | undefined;

  constructor(private readonly subscriptions: Subscriptions) {}

  serve(caller: Caller): void {
    if (this.#patron !== null)
      this.#patron = !this.#patron || this.#patron.session === caller.session ? caller : null;
  }

  servesOnly(session: object): boolean {
    return this.#patron?.session === session;
  }

  ownTask(taskId: Json | undefined, caller: Caller): void {
    if (typeof taskId === "string") this.#taskOwners.set(taskId, caller);
  }

  async request(
    id: Json,
    method: string,
    params: JsonObject,
    suspects: Suspects,
  ): Promise<Reply | undefined> {
    if (method === "ping") return { result: {} };
    const caller = this.#cause(params, suspects);
    if (!caller)
      return errorReply(
        RPC_ERROR.methodNotFound,
        `Remit refuses ${method}: it cannot tell which caller caused it.`,
      );
    const cancellation = new Cancellation();
    this.#asking.set(id, cancellation);
    try {
      const asked = caller.ask(method, params, cancellation);
      if (method === "roots/list") this.rootsAsked = asked;
      const reply = await asked;
      return cancellation.cancelled ? undefined : reply;
    } finally {
      this.#asking.delete(id);
    }
  }

  notification(method: string, params: JsonObject, suspects: Suspects): void {
    if (method === "notifications/cancelled") this.#asking.get(params.requestId ?? null)?.cancel();
    else if (method === "notifications/tasks/status")
      this.#taskOwners.get(String(params.taskId))?.notify(method, params);
    else if (method !== "notifications/resources/updated")
      this.#cause(params, suspects)?.notify(method, params);
    else
      for (const follower of this.subscriptions.followersOf(String(params.uri)))
        follower.notify(method, params);
  }

  #cause(params: JsonObject, suspects: Suspects): Caller | undefined {
    const { taskId } = asObject(asObject(params._meta)[META.relatedTask]);
    const owner = typeof taskId === "string" ? this.#taskOwners.get(taskId) : undefined;
    if (owner) return suspects.findLast(({ session }) => session === owner.session) ?? owner;
    const last = suspects.at(-1);
    if (!last) return this.#patron ?? undefined;
    return suspects.every(({ session }) => session === last.session) ? last : undefined;
  }
}
