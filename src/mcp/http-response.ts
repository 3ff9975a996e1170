import type { ServerResponse } from "node:http";
import { type JsonObject, stringifyJson } from "../model/json.ts";

/** Answers with plain JSON, unless something must be said before the answer; then with an event stream. */
export class Responder {
  #streaming = false;

  constructor(private readonly response: ServerResponse) {}

  event(message: JsonObject): void {
    if (this.response.writableEnded) return;
    if (!this.#streaming) {
      this.#streaming = true;
      this.response.writeHead(200, {
        "content-type": "text/event-stream; charset=utf-8",
        "cache-control": "no-store",
        "x-accel-buffering": "no",
      });
    }
    this.response.write(`event: message\ndata: ${stringifyJson(message)}\n\n`);
  }

  finish(status: number, message: JsonObject, headers: string[] = []): void {
    if (this.#streaming) {
      this.event(message);
      this.response.end();
      return;
    }
    const body = stringifyJson(message);
    const length = String(Buffer.byteLength(body));
    this.response
      .writeHead(status, [
        "content-type",
        "application/json; charset=utf-8",
        "content-length",
        length,
        ...headers,
      ])
      .end(body);
  }
}
