/** In revision 2025-11-25, a client whose connection breaks in mid-response asks for the rest with Last-Event-ID. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { LRUCache } from "lru-cache";
import type { Capability } from "../gateway/capability.ts";
import { lineageOf } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import type { JsonObject } from "../model/json.ts";
import type { Limits } from "../model/limits.ts";
import { MINUTE_MS } from "../model/time.ts";
import { Responder } from "./http-response.ts";

/** Clients of earlier revisions fail on the empty event that opens such a stream. */
const REVISION = "2025-11-25";
const RETRY_MS = 500;
const KEPT_AFTER_END_MS = MINUTE_MS;

interface Kept {
  responder: ResumableResponder;
  events: string[];
  size: number;
}

export class Resumptions {
  readonly #kept: LRUCache<string, Kept>;

  constructor({ sessions, result_bytes }: Limits) {
    this.#kept = new LRUCache({ max: sessions, maxSize: result_bytes, ttlAutopurge: true });
  }

  /** Undefined for a client that could not resume. */
  responderFor(
    request: IncomingMessage,
    response: ServerResponse,
    capability: Capability,
  ): Responder | undefined {
    const { "mcp-session-id": session, "mcp-protocol-version": revision } = request.headers;
    if (request.method !== "POST" || session === undefined || revision !== REVISION) return undefined;
    return new ResumableResponder(response, this.#kept, request, capability);
  }

  /** Goes on from the event `lastId`. False if nothing more will come, or the stream is unknown or another's. */
  resume(
    lastId: string,
    request: IncomingMessage,
    response: ServerResponse,
    capability: Capability,
  ): boolean {
    const [, stream = "", position] = /^(.+)\.(\d+)$/.exec(lastId) ?? [];
    const kept = this.#kept.get(keyOf(stream, request, capability));
    return kept?.responder.moveTo(response, kept.events.slice(Number(position) + 1)) ?? false;
  }
}

/** A result was filtered for one step, so no other step may fetch it. */
function keyOf(stream: string, { headers }: IncomingMessage, { grant }: Capability): string {
  return `${lineageOf(grant)} ${headers["mcp-session-id"]} ${stream}`;
}

class ResumableResponder extends Responder {
  #stream = "";
  #key = "";
  #position = 0;
  #ended = false;

  constructor(
    response: ServerResponse,
    private readonly kept: LRUCache<string, Kept>,
    private readonly request: IncomingMessage,
    private readonly capability: Capability,
  ) {
    super(response);
  }

  override openStream(): void {
    if (this.streaming) return;
    super.openStream();
    this.#stream = newId("msg");
    this.#key = keyOf(this.#stream, this.request, this.capability);
    this.kept.set(this.#key, { responder: this, events: [], size: 0 }, { size: 1 });
    this.write(`retry: ${RETRY_MS}\ndata: `);
  }

  override finish(status: number, content: JsonObject | JsonObject[]): void {
    // A client that names streams first gets one, even for a lone answer.
    if (status === 200 && this.isConnected && this.request.headers.accept?.startsWith("text/event-stream"))
      this.openStream();
    super.finish(status, content);
  }

  override end(status: number): void {
    this.#ended = true;
    const kept = this.kept.get(this.#key);
    if (kept) this.#keep(kept);
    super.end(status);
  }

  override pause(): void {
    if (this.#ended || !this.isConnected) return;
    this.openStream();
    if (this.kept.has(this.#key)) this.response.end();
  }

  moveTo(response: ServerResponse, missed: string[]): boolean {
    if (this.#ended && missed.length === 0) return false;
    if (this.isConnected) this.response.destroy();
    this.response = response;
    this.writeStreamHead();
    for (const event of missed) super.write(event);
    if (this.#ended) response.end();
    return true;
  }

  protected override write(fields: string): boolean {
    const event = `id: ${this.#stream}.${this.#position++}\n${fields}`;
    const kept = this.kept.get(this.#key);
    if (kept) {
      kept.events.push(event);
      kept.size += event.length;
      this.#keep(kept);
    }
    return super.write(event) || this.kept.has(this.#key);
  }

  /** The cache measures only a value that it has not seen. */
  #keep(kept: Kept): void {
    this.kept.set(this.#key, { ...kept }, { size: kept.size, ttl: this.#ended ? KEPT_AFTER_END_MS : 0 });
  }
}
