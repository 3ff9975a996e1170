/** Who must agree before a call runs, and whether they have. */
import { compareNumbers, type Numeric } from "./json.ts";
import { moneyUnits } from "./meters.ts";
import { plural } from "./text.ts";

export interface ApprovalRule {
  /** `confirm`: the user's own client, or the orchestrator, may attest that the user agreed. */
  kind: "signed" | "confirm";
  /** Roles whose holders may sign. Without it, the run's user signs. */
  by?: string[];
  count: number;
  not_requester?: true;
  /** The rule applies only to a call that spends more than this. */
  above?: Numeric;
  ttl_ms: number;
  /** The most that a standing approval may cover. Absent if there can be none. */
  standing?: { ttl_ms: number; calls: number };
  /** One approval holds for the tool, with any arguments, as far as `standing` reaches. */
  once?: true;
  /** It is about a label or a new recipient, which no standing approval of the tool covers. */
  exception?: true;
}

/** An approval of further calls of the plan's tool, in the same run. */
export interface StandingTerms {
  ttl_ms: number;
  calls: number;
  /** The arguments that may differ from the plan's, or `*` for all. */
  any: string[];
}

export interface Decision {
  kind: "signature" | "confirmation";
  verdict: "approve" | "reject";
  /** Who signed, or who attests. */
  by: string;
  time: string;
  reason?: string;
  standing?: StandingTerms;
  /** For a signature: the JWS, and the thumbprint of its key. */
  signed?: string;
  key?: string;
}

export interface Person {
  user: string;
  tenant?: string;
}

export interface Approver extends Person {
  roles: string[];
}

export function appliesTo(rule: ApprovalRule, cost: ReadonlyMap<string, bigint> | undefined): boolean {
  if (rule.above === undefined) return true;
  const threshold = moneyUnits(rule.above.toString()) ?? 0n;
  return [...(cost ?? [])].some(([quantity, amount]) => quantity.startsWith("spend.") && amount > threshold);
}

/** An approver who has no tenant serves them all. */
export function maySign(rule: ApprovalRule, approver: Approver, requester: Person): boolean {
  const isRequester = approver.user === requester.user;
  if (!rule.by) return isRequester;
  if (approver.tenant !== undefined && approver.tenant !== requester.tenant) return false;
  return !(isRequester && rule.not_requester) && rule.by.some((role) => approver.roles.includes(role));
}

/** A signature can stand in for a confirmation, and never the other way round. */
export function isMet(
  rule: ApprovalRule,
  signers: Approver[],
  confirmed: boolean,
  requester: Person,
): boolean {
  if (confirmed && rule.kind === "confirm") return true;
  return (
    new Set(signers.filter((signer) => maySign(rule, signer, requester)).map(({ user }) => user)).size >=
    rule.count
  );
}

/** Whether every call that `held` lets through, `needed` would too. */
export function isAtLeastAsStrict(held: ApprovalRule, needed: ApprovalRule): boolean {
  const sameSigners =
    held.by && needed.by ? held.by.every((role) => needed.by?.includes(role)) : held.by === needed.by;
  const asksAsOften =
    held.above === undefined || (needed.above !== undefined && compareNumbers(held.above, needed.above) <= 0);
  return (
    sameSigners &&
    asksAsOften &&
    (held.kind === "signed" || needed.kind === "confirm") &&
    held.count >= needed.count &&
    held.ttl_ms <= needed.ttl_ms &&
    (held.not_requester || !needed.not_requester) &&
    (!held.once || needed.once === true) &&
    (held.exception || !needed.exception) &&
    (!held.standing || permitsStanding(needed, { ...held.standing, any: [] }))
  );
}

export function permitsStanding({ standing }: ApprovalRule, terms: StandingTerms): boolean {
  return standing !== undefined && terms.ttl_ms <= standing.ttl_ms && terms.calls <= standing.calls;
}

/** The standing approval that a plain yes gives under these rules. */
export function impliedStanding(rules: ApprovalRule[]): StandingTerms | undefined {
  const most = rules.every(({ once }) => once) && rules[0]?.standing;
  return most ? { ...most, any: ["*"] } : undefined;
}

export function describeRules(rules: ApprovalRule[], requester: Person): string {
  const describe = ({ kind, by, count, not_requester }: ApprovalRule): string => {
    if (!by) return `${kind === "confirm" ? "confirmation" : "a signed approval"} by ${requester.user}`;
    return `${plural(count, "signed approval")} from ${by.join(" or ")}${not_requester ? `, not by ${requester.user}` : ""}`;
  };
  return rules.map(describe).join(", and ") || "no approval";
}
