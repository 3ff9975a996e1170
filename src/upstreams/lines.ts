import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

const EDGE_LENGTH = 256;

/**
 * Like `readline`, but a line past `maxBytes` is dropped as it arrives. `onTooLong` hears of it at once, and
 * `onDropped` gets its first and last characters when it ends.
 */
export function readLines(
  stream: Readable,
  maxBytes: number,
  onLine: (line: string) => void,
  onTooLong: () => void,
  onDropped?: (head: string, tail: string) => void,
): void {
  const decoder = new StringDecoder();
  let text = "";
  let bytes = 0;
  let head = "";
  const keep = (piece: Buffer): void => {
    const wasWithin = bytes <= maxBytes;
    bytes += piece.length;
    text += decoder.write(piece);
    if (bytes <= maxBytes) return;
    if (wasWithin) {
      head = text.slice(0, EDGE_LENGTH);
      onTooLong();
    }
    text = text.slice(-EDGE_LENGTH);
  };
  stream.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(10); end !== -1; end = chunk.indexOf(10, start)) {
      if (bytes === 0 && end - start <= maxBytes) onLine(chunk.toString("utf8", start, end));
      else {
        keep(chunk.subarray(start, end));
        text += decoder.end();
        if (bytes <= maxBytes) onLine(text);
        else onDropped?.(head, text);
        text = "";
        bytes = 0;
      }
      start = end + 1;
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  });
}
