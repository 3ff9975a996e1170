/** What every layer is asked, and what it answers. */
import type { ApprovalRule } from "../../model/approval.ts";
import { canonicalJson } from "../../model/json.ts";
import type { KnownObject } from "../../model/objects.ts";
import type { Tool } from "../catalog.ts";

/** The part that is the same for all calls under one grant. */
export interface Situation {
  user: string;
  tenant?: string;
  roles: string[];
  attributes: Record<string, string>;
  agent: string;
  step: string;
  purpose?: string;
  /** The tools of the grant. */
  scope: string[];
  /** Equal for equal situations. */
  key: string;
}

export interface Question {
  situation: Situation;
  tool: Tool;
  /** Absent for a call that names none. */
  object?: KnownObject;
  environment?: string;
  view: string;
  nowMs: number;
}

export interface Obligations {
  approval?: ApprovalRule[];
  mask?: string[];
  rows?: number;
  /** Of this tool, in this step of the run. */
  calls?: number;
  /** The yes holds only this long after the grant's issue. */
  ttlMs?: number;
}

export interface Verdict {
  allowed: boolean;
  /** Where the deciding rules are written. */
  rules: string[];
  /** For the journal: why no proper answer could be had, or that an earlier one was used. */
  note?: string;
  /** For the model, in the policy's own words. */
  message?: string;
  obligations?: Obligations;
}

const RISKS = { read: "low", write: "medium", irreversible: "high" } as const;

/** The facts beside subject, action and resource, under the names that policies use. */
export function contextOf({
  situation,
  tool,
  environment,
  view,
  nowMs,
}: Question): Record<string, string | number | string[] | undefined> {
  const { agent, step, tenant, purpose, scope } = situation;
  const time = new Date(nowMs);
  const risk = tool.spec.risk ?? RISKS[tool.effect];
  return {
    agent,
    step,
    tenant,
    purpose,
    scope,
    environment,
    view,
    risk,
    effect: tool.effect,
    time: time.toISOString(),
    hour: time.getUTCHours(),
    weekday: time.getUTCDay() || 7,
  };
}

export function strictest(all: (Obligations | undefined)[]): Obligations | undefined {
  const stated = all.filter((obligations) => obligations !== undefined);
  if (stated.length <= 1) return stated[0];
  const least = (name: "rows" | "calls" | "ttlMs"): number | undefined => {
    const values = stated.flatMap((obligations) => obligations[name] ?? []);
    return values.length > 0 ? Math.min(...values) : undefined;
  };
  return {
    approval: stated.flatMap(({ approval }) => approval ?? []),
    mask: [...new Set(stated.flatMap(({ mask }) => mask ?? []))],
    rows: least("rows"),
    calls: least("calls"),
    ttlMs: least("ttlMs"),
  };
}

/** Whether a call that is held to `imposed` thereby meets `demanded`. Expiry is left to a look at the clock. */
export function meetsAll(
  imposed: Obligations = {},
  { approval = [], mask = [], rows, calls }: Obligations = {},
): boolean {
  return (
    approval.every((rule) => imposed.approval?.some((held) => canonicalJson(held) === canonicalJson(rule))) &&
    mask.every((field) => imposed.mask?.includes(field)) &&
    (imposed.rows ?? Infinity) <= (rows ?? Infinity) &&
    (imposed.calls ?? Infinity) <= (calls ?? Infinity)
  );
}
