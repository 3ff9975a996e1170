/** What the journal holds. Fields are in snake case, as `remit audit --json` prints them. */

import type { Decision } from "./approval.ts";
import type { RevocationTarget } from "./grant.ts";
import { contentId, sha256 } from "./ids.ts";
import type { JsonObject } from "./json.ts";
import type { Outcome } from "./outcome.ts";
import type { PlanState } from "./plan.ts";
import type { RefusalCode } from "./refusal.ts";
import type { RequestErrorCode } from "./request-error.ts";

/** The fields that records are found by. */
interface Subjects {
  run?: string;
  grant?: string;
  agent?: string;
  user?: string;
  tool?: string;
  code?: string;
}

export interface GrantRecord extends Subjects {
  kind: "grant";
  decision: string;
  cause: "start" | "step" | "renew" | "delegation" | "approval" | "standing_approval";
  plan?: string;
  /** For a sub-agent: the grants above it, from the step's down. */
  chain?: string[];
  isolated?: boolean;
  /** Where the user came from a token: its issuer, and the claimed values that gave roles. */
  login?: { issuer: string; groups: string[] };
  tenant?: string;
  step: string;
  token?: string;
  budget?: string;
  policy: string;
  rule?: string;
  /** The hash under which the store keeps the scope. */
  scope: string;
  tools: string[];
  /** Names `tools`, for calls to refer to. */
  visible: string;
  expires_at: string;
}

export interface GrantRefusedRecord extends Subjects {
  kind: "grant_refused";
  decision: string;
  code: RequestErrorCode;
  reason: string;
  step?: string;
  policy: string;
  rule?: string;
}

export interface LayerVerdict {
  layer: string;
  /** `remit` is for what no policy can allow, such as another tenant's object. */
  by: "cedar" | "authzen" | "remit";
  allowed: boolean;
  /** As `file:line`. */
  rules: string[];
  note?: string;
}

/** It has no type or id for a call that names no object. */
export interface JudgedObject {
  type?: string;
  id?: string;
  layers: LayerVerdict[];
}

export interface CallRecord extends Subjects {
  kind: "call";
  decision: string;
  allowed: boolean;
  code?: RefusalCode;
  reason?: string;
  step?: string;
  token?: string;
  budget?: string;
  rule?: string;
  /** Names the tools visible then: those of the grant's record, or of a `tools` record. */
  visible?: string;
  /** A keyed hash. */
  arguments?: string;
  checked?: JsonObject;
  /** For a query: what it names. Its text is not kept. */
  tables?: string[];
  functions?: string[];
  /** The labels that its result carries. */
  labels?: string[];
  /** Labels that an approval or a sanitising tool let through. */
  released?: string[];
  plan?: string;
  /** The grant that an approval issued, where one let the call through. */
  approval?: string;
  /** For a preview: the decision of the call that it was made for. */
  preview_of?: string;
  /** For the look-up of an object: the decision of the call that named it. */
  lookup_for?: string;
  /** For a redirect: the decision of the call that was redirected, and the `host:port` that it leads to. */
  redirect_of?: string;
  redirect_to?: string;
  /** What the policies said, on each object or on the call as a whole. */
  policies?: JudgedObject[];
  /** For a call answered from its idempotency key: the decision of the call that was sent. */
  replay_of?: string;
  /** For a further round of a call, or a request about its task: the decision of the first. */
  continues?: string;
  /** Where it is not the usual one for what is called. */
  method?: string;
}

export interface OutcomeRecord extends Subjects {
  kind: "outcome";
  decision: string;
  outcome: Outcome;
  code?: RefusalCode;
}

export interface AnomalyRecord extends Subjects {
  kind: "anomaly";
  anomaly: "burst" | "refusals";
  reason: string;
  suspended: boolean;
  tenant?: string;
}

export interface ChainHead {
  length: number;
  hash: string;
}

export type JournalRecord =
  | GrantRecord
  | GrantRefusedRecord
  | CallRecord
  | OutcomeRecord
  | AnomalyRecord
  | (Subjects &
      (
        | { kind: "tools"; visible: string; tools: string[] }
        | { kind: "run_ended" }
        | {
            kind: "exchange";
            token: string;
            audience: string;
            tools: string[];
            key?: string;
            expires_at: string;
          }
        | { kind: "redemption"; token: string; decision: string }
        | { kind: "token_revoked"; token: string; by: string }
        | { kind: "assertion"; assertion: string }
        | { kind: "request"; decision: string; from: string; step: string; reason_hash: string }
        | { kind: "artifact"; labels: string[] }
        | { kind: "artifact_read"; labels: string[]; by: string }
        | { kind: "plan"; plan: string; hash: string; state: PlanState }
        | ({ kind: "approval" | "confirmation"; plan: string; hash: string } & Pick<
            Decision,
            "verdict" | "by" | "standing" | "signed"
          >)
        | { kind: "approver"; approver: string; key: string; endorsement?: string; by: string }
        | { kind: "revocation" | "restoration"; target: RevocationTarget; by: string }
        | { kind: "policy"; policy: string; by?: string; ended?: number }
        | { kind: "key_rotation"; key: string; compromised: boolean; by: string }
        | { kind: "reseal" | "move"; by: string }
        | { kind: "recovery"; by: string; grants: number; plans: number; runs: number }
        | { kind: "archive"; by: string; through: number; records: number }
        | { kind: "chain"; chain: string }
        | { kind: "checkpoint"; signed: string }
      ));

export type TimedRecord = JournalRecord & { time: string };

/** The value of `visible` for a list of tools. */
export function toolsetId(tools: string[]): string {
  return contentId("tls", tools.join("\n"));
}

/** The records of one commit by one writer: a link in that writer's chain. */
export interface Block {
  /** Its place among the blocks of all chains. */
  seq: number;
  chain: string;
  /** Its place in its chain, from 1. */
  length: number;
  timeMs: number;
  hash: string;
  /** One JSON record a line. */
  records: string;
}

/** Records each other chain's opening, and holds the checkpoints. */
export const ROOT_CHAIN = "root";

export function emptyHead(chain: string): ChainHead {
  return { length: 0, hash: chain };
}

export function extendChain(head: ChainHead, timeMs: number, records: string): ChainHead {
  return { length: head.length + 1, hash: sha256(`${head.hash}\n${timeMs}\n${records}`) };
}

/** A grant needs no index of its own: its run has one. */
export const INDEXED_FIELDS = ["run", "agent", "user", "tool", "code", "kind"] as const;

export interface JournalFilter extends Subjects {
  kind?: string;
  sinceMs?: number;
  untilMs?: number;
  /** Blocks that commit side by side are not numbered in the order of their times, so only this can resume a search. */
  afterSeq?: number;
}

/** What a block can be found by. */
export function termsOf(records: JournalRecord[]): string[] {
  const terms: string[] = [];
  for (const field of INDEXED_FIELDS) {
    const values = new Set<string | undefined>();
    for (const record of records) values.add(record[field]);
    for (const value of values) if (value !== undefined) terms.push(`${field}:${value}`);
  }
  return terms;
}

/** The one of the filter's terms that is likely to be rarest. */
export function termOf(filter: JournalFilter): string | undefined {
  const field = INDEXED_FIELDS.find((name) => filter[name] !== undefined);
  return field && `${field}:${filter[field]}`;
}
