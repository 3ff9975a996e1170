import { sha256 } from "../model/ids.ts";
import { canonicalJson } from "../model/json.ts";
import { RequestError } from "../model/request-error.ts";
import type { GrantStore, Once } from "../store/store.ts";

export type Claim = Omit<Once, "reply">;

/** A key belongs to whoever sent it: another caller's equal key is another key. */
export function claimFor(owner: string, key: string | undefined, request: unknown): Claim | undefined {
  if (key === undefined) return undefined;
  return { key: sha256(canonicalJson([owner, key])), fingerprint: sha256(canonicalJson(request)) };
}

/** The reply that the first request with this key got. */
export async function earlierReply(store: GrantStore, claim: Claim | undefined): Promise<string | undefined> {
  const earlier = claim && (await store.recall(claim.key));
  if (earlier && earlier.fingerprint !== claim?.fingerprint) {
    throw new RequestError(
      "idempotency_key_reused",
      "This Idempotency-Key was already used for a different request.",
    );
  }
  return earlier?.reply;
}
