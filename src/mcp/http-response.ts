import type { ServerResponse } from "node:http";
import { type Json, type JsonObject, stringifyJson } from "../model/json.ts";

/** Proxies close a stream that stays silent. */
const KEEP_ALIVE_MS = 20_000;
/** A client that does not read its stream loses it, before it can fill the gateway's memory. */
const MOST_UNREAD_BYTES = 16 * 1024 * 1024;

/** Answers with plain JSON, unless something must be said before the answer; then with an event stream. */
export class Responder {
  protected streaming = false;
  /** Names and values, in turn. */
  headers: string[] | undefined;

  constructor(protected response: ServerResponse) {}

  openStream(): void {
    if (this.streaming) return;
    this.streaming = true;
    this.writeStreamHead();
  }

  protected get isConnected(): boolean {
    return !this.response.writableEnded && !this.response.destroyed;
  }

  protected writeStreamHead(): void {
    const { response } = this;
    response.writeHead(200, [
      "content-type",
      "text/event-stream; charset=utf-8",
      "cache-control",
      "no-store",
      "x-accel-buffering",
      "no",
      ...(this.headers ?? []),
    ]);
    response.flushHeaders();
    const timer = setInterval(() => response.writableEnded || response.write(":\n\n"), KEEP_ALIVE_MS).unref();
    response.on("close", () => clearInterval(timer));
  }

  readonly event = (message: JsonObject): boolean => {
    if (this.isConnected) this.openStream();
    return (
      this.streaming && this.write(`event: message\ndata: ${stringifyJson({ jsonrpc: "2.0", ...message })}`)
    );
  };

  /** Closes the connection, if the client can come back for the rest. */
  pause(): void {}

  /** Sends one event. False if the client will not get it. */
  protected write(fields: string): boolean {
    if (this.response.writableLength > MOST_UNREAD_BYTES) this.response.destroy();
    if (!this.isConnected) return false;
    this.response.write(`${fields}\n\n`);
    return true;
  }

  finish(status: number, content: JsonObject | JsonObject[]): void {
    if (this.streaming) {
      for (const message of [content].flat()) this.event(message);
      this.end(status);
      return;
    }
    const body = stringifyJson(content);
    const headers = [
      "content-type",
      "application/json; charset=utf-8",
      "content-length",
      String(Buffer.byteLength(body)),
    ];
    this.response.writeHead(status, this.headers ? [...headers, ...this.headers] : headers).end(body);
  }

  fail(status: number, id: Json, error: JsonObject): void {
    this.finish(status, { jsonrpc: "2.0", id, error });
  }

  /** With no body: for a notification, a response, or a request that its caller cancelled. */
  end(status: number): void {
    if (this.streaming) this.response.end();
    else this.response.writeHead(status, this.headers ?? []).end();
  }
}
