/** A call that repeats an idempotency key gets the first call's result, and is not sent. */

import { setTimeout as sleep } from "node:timers/promises";
import { type Claim, claimFor } from "../broker/once.ts";
import type { Grant } from "../model/grant.ts";
import { type Json, parseJson, stringifyJson } from "../model/json.ts";
import { labelHolders } from "../model/labels.ts";
import { Refusal, type RefusalCode } from "../model/refusal.ts";
import type { Permit } from "../model/scope.ts";
import { now } from "../store/clock.ts";
import type { GrantStore, Once } from "../store/store.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { Checked } from "./ticket.ts";

export const IDEMPOTENCY_KEY = "remit/idempotency-key";

/** How long after the first call's admission a repeat waits for its result. Clients give up after a minute. */
const PATIENCE_MS = 20_000;

export interface FirstCall {
  decision: string;
  at: number;
  /** Neither is there while the call is in progress, or if its process died. */
  reply?: Reply;
  /** The limits that the reply has been held to. */
  filters?: string;
  failure?: { code: RefusalCode; message: string };
}

/** Keys count within their run, or their isolated sub-agent. */
export function claimOf(grant: Grant, key: Json, { tool, args, permit }: Checked): Claim {
  if (typeof key !== "string" || key === "")
    throw new Refusal("invalid_arguments", `_meta["${IDEMPOTENCY_KEY}"] must be text.`);
  // The same statement may read other data, or none, under another rule.
  const reach = permit.tables ? [permit.tables, grant.agent, grant.step] : [];
  return claimFor(labelHolders(grant).join(), key, [tool.id, args, ...reach]) as Claim;
}

export function remember(claim: Claim, decision: string, permit: Permit, ending?: Reply | Refusal): Once {
  const first: FirstCall = { decision, at: now(), filters: filtersOf(permit) };
  if (ending instanceof Refusal) first.failure = { code: ending.code, message: ending.message };
  else first.reply = ending;
  return { key: claim.key, fingerprint: claim.fingerprint, reply: stringifyJson(first) };
}

/** Undefined if the key is new. */
export async function recallFirst(
  store: GrantStore,
  claim: Claim,
  permit: Permit,
): Promise<{ decision: string; reply: Reply; isFiltered: boolean } | undefined> {
  for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 2, 200)) {
    const stored = await store.recall(claim.key);
    if (!stored) return undefined;
    if (stored.fingerprint !== claim.fingerprint) {
      throw new Refusal("invalid_arguments", "this idempotency key was already used for a different call.", {
        reason: "idempotency_key_reused",
      });
    }
    const { decision, at, reply, filters, failure } = parseJson(stored.reply) as unknown as FirstCall;
    if (reply) return { decision, reply, isFiltered: filters === filtersOf(permit) };
    if (failure) throw new Refusal(failure.code, failure.message, { reason: "replayed" });
    if (now() - at > PATIENCE_MS) {
      throw new Refusal(
        "outcome_unknown",
        "the first call with this idempotency key has no result yet. It was not sent again.",
      );
    }
    await sleep(pauseMs);
  }
}

function filtersOf({ fields, rows, bytes }: Permit): string {
  return stringifyJson([fields, rows, bytes]);
}
