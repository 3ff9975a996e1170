/** What a call's record tells of its arguments, and so of its charges. */
import { Capability } from "../../gateway/capability.ts";
import { chargesFor, costOf, previewCharges, routeOf } from "../../gateway/charges.ts";
import { sealScope } from "../../model/grant.ts";
import { isObject, listOf, own } from "../../model/json.ts";
import type { Charge } from "../../model/meters.ts";
import type { CallRecord } from "../../model/records.ts";
import type { Permit } from "../../model/scope.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { PastCall } from "./history.ts";

const NO_SCOPE = sealScope(new Map());

/** These refuse a call before its values are noted. */
const TOO_EARLY: unknown[] = ["token_expired", "tool_not_granted", "tool_changed", "invalid_arguments"];

/** Whether the record has the argument's whole value, or shows that it was left out. */
export function isKept({ record, grant, version }: PastCall, name: string, queryMatters = true): boolean {
  const value = own(record.checked, name);
  if (value !== undefined)
    return !listOf(value).some((item) => isObject(item) || (queryMatters && String(item).endsWith("?…")));
  if (TOO_EARLY.includes(record.code)) return false;
  const tool = record.tool ?? "";
  const rule = version?.agents.get(grant.agent)?.steps.get(grant.step)?.rules.get(tool);
  return Boolean(
    version?.catalog.tools.get(tool)?.metered.includes(name) ||
      rule?.clauses.some(({ spec }) => own(spec.args, name) !== undefined),
  );
}

/** A preview or a look-up, which needs no rule. */
export function isOwnCall(record: CallRecord): boolean {
  return (record.preview_of ?? record.lookup_for) !== undefined;
}

/** The first word of a budget's quantity. */
export function kindOf(quantity: string): string {
  return quantity.split(".", 1)[0] as string;
}

export interface Price {
  charges: Charge[];
  /** The kinds of quantity whose amount the record does not give. */
  unknown: string[];
}

/** What the pipeline would charge under `policy`. Like it, throws a refusal for a host or a currency without a budget. */
export function priceOf(policy: Policy, tool: Tool, permit: Permit, call: PastCall): Price {
  const { record, grant } = call;
  if ((record.replay_of ?? record.continues) !== undefined) return { charges: [], unknown: [] };
  const stepCalls = permit.calls === undefined ? {} : { [tool.id]: permit.calls };
  const holder = grant.delegation ? { ...grant, delegation: { ...grant.delegation, stepCalls } } : grant;
  const capability = new Capability(holder, NO_SCOPE, policy);
  const isHarmless = isOwnCall(record) || (record.method !== undefined && record.checked === undefined);
  if (permit.preview_only && !isHarmless)
    return { charges: routeOf(capability, tool, permit).calls, unknown: [] };

  const kept = (name: string | undefined): boolean => name === undefined || isKept(call, name, false);
  const { recipients, urls } = tool.spec;
  const spend = tool.spend.filter(
    ({ arg, currency_arg, preview }) => preview === undefined && kept(arg) && kept(currency_arg),
  );
  const spec = { ...tool.spec, recipients: recipients.filter(kept), urls: urls.filter(kept) };
  // Offline, a host that comes from a variable is not known.
  const isHostHidden = !tool.endpoint && policy.config.spec.servers[tool.server]?.url !== undefined;
  const isDry = isHarmless && tool.effect !== "read";
  const unknown = [
    !isDry && spend.length < tool.spend.length && "spend",
    !isDry && spec.recipients.length < recipients.length && "messages",
    (spec.urls.length < urls.length || isHostHidden) && "destinations",
  ].filter((kind) => kind !== false);

  const known = { ...tool, spec, spend };
  const args = record.checked ?? {};
  const charges = isHarmless
    ? previewCharges(capability, { tool: known, permit, args })
    : chargesFor(capability, routeOf(capability, tool, permit), costOf(capability, known, args));
  return { charges, unknown };
}
