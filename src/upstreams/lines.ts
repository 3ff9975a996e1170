import type { Readable } from "node:stream";

const EDGE_BYTES = 256;

/**
 * Like `readline`, but a line past `maxBytes` is dropped as it arrives. `onTooLong` hears of it at once, and
 * `onDropped` gets its first and last bytes when it ends.
 */
export function readLines(
  stream: Readable,
  maxBytes: number,
  onLine: (line: string) => void,
  onTooLong: () => void,
  onDropped?: (head: string, tail: string) => void,
): void {
  let pieces: Buffer[] = [];
  let bytes = 0;
  let head = "";
  const keep = (piece: Buffer): void => {
    const wasWithin = bytes <= maxBytes;
    bytes += piece.length;
    pieces.push(piece);
    if (bytes <= maxBytes) return;
    const held = Buffer.concat(pieces);
    pieces = [held.subarray(-EDGE_BYTES)];
    if (!wasWithin) return;
    head = held.toString("utf8", 0, EDGE_BYTES);
    onTooLong();
  };
  stream.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(10); end !== -1; end = chunk.indexOf(10, start)) {
      if (bytes === 0 && end - start <= maxBytes) onLine(chunk.toString("utf8", start, end));
      else {
        keep(chunk.subarray(start, end));
        const text = Buffer.concat(pieces).toString();
        if (bytes <= maxBytes) onLine(text);
        else onDropped?.(head, text);
        pieces = [];
        bytes = 0;
      }
      start = end + 1;
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  });
}
