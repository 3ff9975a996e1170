import { readFileSync } from "node:fs";
import * as z from "zod";
import { RequestError } from "../model/request-error.ts";
import { rfc3339 } from "../model/time.ts";
import { now } from "../store/clock.ts";
import type { Store } from "../store/store.ts";
import { CHECKPOINT_TYPE, type Signer } from "./checkpoints.ts";
import { inspectIntact } from "./intact.ts";
import type { ExportedCheckpoint } from "./verify.ts";

const EXPORTED = z.object({ signed: z.string(), keys: z.array(z.looseObject({ kid: z.string() })) });

/** Signs the head of every chain, once the journal is seen to be intact. */
export async function exportCheckpoint(
  store: Store,
  signer: Signer,
): Promise<ExportedCheckpoint & { time: string }> {
  const { heads } = await inspectIntact(store);
  const nowMs = now();
  // A power cut must not take back an exported head. A synced write takes all that was read to the disk with it.
  await store.settings.set("exported_at", String(nowMs));
  const signed = await signer.sign(CHECKPOINT_TYPE, { heads, iat: Math.floor(nowMs / 1000) });
  return { time: rfc3339(nowMs), signed, keys: (await store.keys.all()).map((key) => key.publicJwk) };
}

export function readExported(file: string): ExportedCheckpoint {
  const text = readFileSync(file, "utf8");
  try {
    return EXPORTED.parse(JSON.parse(text));
  } catch {
    throw new RequestError("invalid_request", `${file} is not the output of \`remit audit checkpoint\`.`);
  }
}
