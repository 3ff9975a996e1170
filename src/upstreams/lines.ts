import type { Readable } from "node:stream";

/** Like `readline`, but a line past `maxBytes` is dropped as it arrives, and reported once. */
export function readLines(
  stream: Readable,
  maxBytes: number,
  onLine: (line: string) => void,
  onTooLong: () => void,
): void {
  let pieces: Buffer[] = [];
  let bytes = 0;
  const count = (length: number): boolean => {
    const wasWithin = bytes <= maxBytes;
    bytes += length;
    if (wasWithin && bytes > maxBytes) {
      pieces = [];
      onTooLong();
    }
    return bytes <= maxBytes;
  };
  stream.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(10); end !== -1; end = chunk.indexOf(10, start)) {
      if (count(end - start)) {
        onLine(
          pieces.length === 0
            ? chunk.toString("utf8", start, end)
            : Buffer.concat([...pieces, chunk.subarray(start, end)]).toString(),
        );
      }
      if (pieces.length > 0) pieces = [];
      bytes = 0;
      start = end + 1;
    }
    if (start < chunk.length && count(chunk.length - start)) pieces.push(chunk.subarray(start));
  });
}
