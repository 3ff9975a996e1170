/** An archive holds blocks as they were stored, one JSON object a line. */
import { createReadStream, createWriteStream } from "node:fs";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import type { Block } from "../model/records.ts";
import { StoreError } from "../store/store.ts";
import type { BlockSource } from "./cut.ts";

const BLOCK = z.object({
  seq: z.int(),
  chain: z.string(),
  length: z.int(),
  timeMs: z.int(),
  hash: z.string(),
  records: z.string(),
});

export function writeArchive(file: string, blocks: AsyncIterable<Block>): Promise<void> {
  async function* lines(): AsyncIterable<string> {
    for await (const block of blocks) yield `${JSON.stringify(block)}\n`;
  }
  return pipeline(lines, createWriteStream(file));
}

/** The files' blocks, oldest first, in whatever order the files are named. */
export async function readArchives(files: string[]): Promise<BlockSource> {
  const starts: { file: string; seq: number }[] = [];
  for (const file of files) starts.push({ file, seq: await firstSeq(file) });
  starts.sort((a, b) => a.seq - b.seq);
  return async function* () {
    for (const { file } of starts) yield* blocksIn(file);
  };
}

async function firstSeq(file: string): Promise<number> {
  for await (const { seq } of blocksIn(file)) return seq;
  throw new StoreError(`The archive ${file} is empty.`);
}

async function* blocksIn(file: string): AsyncIterable<Block> {
  const input = createReadStream(file);
  let number = 0;
  try {
    for await (const line of createInterface({ input })) yield readBlock(line, file, ++number);
  } finally {
    input.destroy();
  }
}

function readBlock(line: string, file: string, number: number): Block {
  try {
    return BLOCK.parse(JSON.parse(line));
  } catch {
    throw new StoreError(`Line ${number} of ${file} is not a block of the journal.`);
  }
}
