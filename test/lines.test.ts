import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readLines } from "../src/upstreams/lines.ts";

const MAX_BYTES = 12;

test("lines are kept or dropped whole, wherever the chunks are cut", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "é", "€", "😀"), maxLength: 8 });
  fc.assert(
    fc.property(fc.array(line), fc.integer({ min: 1, max: 40 }), (lines, size) => {
      const stream = new PassThrough();
      const seen = [];
      readLines(
        stream,
        MAX_BYTES,
        (text) => seen.push(text),
        () => seen.push(null),
      );
      const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(""));
      for (let at = 0; at < bytes.length; at += size) stream.emit("data", bytes.subarray(at, at + size));
      expect(seen).toEqual(lines.map((text) => (Buffer.byteLength(text) > MAX_BYTES ? null : text)));
    }),
  );
});
