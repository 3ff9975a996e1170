import type { IncomingHttpHeaders } from "node:http";
import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage } from "eventsource-parser";

export interface Body {
  /** False once a message has passed the limit. */
  add(chunk: Buffer): boolean;
  end?(): void;
}

/** How far an event stream has been read, and how long its server wants a client to wait before coming back. */
export interface Position {
  lastEventId?: string;
  retryMs?: number;
}

export function isEventStream(headers: IncomingHttpHeaders): boolean {
  return String(headers["content-type"]).startsWith("text/event-stream");
}

export function wholeBody(maxBytes: number, onText: (text: string) => void): Body {
  const chunks: Buffer[] = [];
  let bytes = 0;
  return {
    add(chunk) {
      chunks.push(chunk);
      bytes += chunk.length;
      return bytes <= maxBytes;
    },
    end: () => onText(Buffer.concat(chunks).toString()),
  };
}

export function eventBody(
  maxBytes: number,
  position: Position,
  onEvent: (event: EventSourceMessage) => void,
): Body {
  const decoder = new StringDecoder();
  let bytes = 0;
  const parser = createParser({
    onEvent(event) {
      bytes = 0;
      if (event.id !== undefined) position.lastEventId = event.id;
      if (event.data !== "") onEvent(event);
    },
    onRetry(retryMs) {
      position.retryMs = retryMs;
    },
  });
  return {
    add(chunk) {
      bytes += chunk.length;
      if (bytes > maxBytes) return false;
      parser.feed(decoder.write(chunk));
      return true;
    },
  };
}
