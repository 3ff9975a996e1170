/** Explains a decision from its record. What was decided is read, and never decided again. */
import { Scopes } from "../../broker/scopes.ts";
import { findDecision } from "../../journal/query.ts";
import type { Grant } from "../../model/grant.ts";
import type { CallRecord } from "../../model/records.ts";
import { isTokenCode, type RefusalCode } from "../../model/refusal.ts";
import { RequestError } from "../../model/request-error.ts";
import { shorten } from "../../model/text.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Store } from "../../store/store.ts";
import {
  changesFor,
  declarationOf,
  type Explanation,
  type Finding,
  LAYER,
  policyFindings,
  rolesFinding,
  stepFinding,
  undeclared,
} from "./explanation.ts";

/** In the pipeline's order, so those before a refusal have passed. */
const FIRST_LAYERS: string[] = [LAYER.roles, LAYER.declaration, LAYER.step];

const REFUSING_LAYERS: Partial<Record<RefusalCode, string>> = {
  tool_changed: LAYER.declaration,
  invalid_arguments: LAYER.declaration,
  argument_not_allowed: LAYER.step,
  query_not_allowed: LAYER.step,
  policy_denied: "policy",
  budget_exceeded: "budget",
  destination_not_allowed: "budget",
  flow_denied: "labels",
  approval_required: "approval",
  approval_rejected: "approval",
  plan_changed: "approval",
  server_revoked: "revocation",
};

export async function explainPast(store: Store, current: Policy, decision: string): Promise<Explanation> {
  const record = await findDecision(store, decision);
  if (!record) throw new RequestError("not_found", `The journal has no decision ${shorten(decision, 64)}.`);
  const { time, agent, user, step, tool, code } = record;
  const grant = record.grant === undefined ? undefined : await store.grants.grant(record.grant);
  const version = "policy" in record ? record.policy : grant?.policy;
  // Today's files say nothing reliable about the lines of another version.
  const policy = version === current.version ? current : undefined;
  const notes =
    policy || !version ? [] : [`The configuration has changed since ${version}: lines may have moved.`];

  let layers: Finding[];
  if (record.kind === "call") {
    const served = record.lookup_for ?? record.preview_of ?? record.redirect_of;
    if (served) notes.push(`Remit made this call itself, for ${served}.`);
    if (record.plan) notes.push(`\`remit plans ${record.plan}\` shows its plan.`);
    const scope = grant && (await new Scopes(store.grants).get(grant.scopeHash));
    layers =
      grant && !served && !(record.code && isTokenCode(record.code))
        ? callFindings(record, grant, scope?.permits.has(tool ?? "") ?? false, policy)
        : [asRecorded(served ? "own call" : "token", record)];
  } else {
    layers = [asRecorded("broker", record)];
  }
  return {
    decision,
    time,
    agent,
    user,
    step,
    tool,
    verdict: code === undefined ? "allow" : "deny",
    code,
    checked: "checked" in record ? record.checked : undefined,
    layers,
    changes: changesFor(layers, policy),
    notes,
  };
}

function asRecorded(
  layer: string,
  { kind, code, reason, rule }: { kind: string; code?: string; reason?: string; rule?: string },
): Finding {
  const detail = reason ?? code ?? (kind === "call" ? "passed" : `${kind} recorded`);
  return { layer, verdict: code === undefined ? "allow" : "deny", detail, rules: rule ? [rule] : [] };
}

function callFindings(record: CallRecord, grant: Grant, wasGranted: boolean, policy?: Policy): Finding[] {
  const tool = policy?.catalog.tools.get(record.tool ?? "");
  const { code, reason } = record;
  if (code === "tool_not_granted") {
    if (reason === "hidden" && !wasGranted) return whyHidden(record, grant, policy, tool);
    if (wasGranted) return [asRecorded(LAYER.step, record)];
    return [
      policy
        ? undeclared(policy, record.tool ?? "")
        : { ...asRecorded(LAYER.declaration, record), rules: [] },
    ];
  }

  const judged = policyFindings(policy, tool, record.policies ?? []);
  const refusing =
    reason === "protected_path" || reason === "unresolvable_path"
      ? LAYER.declaration
      : reason === "not_an_id"
        ? LAYER.objects
        : code && (REFUSING_LAYERS[code] ?? "gateway");
  const refusedAt = code === "server_revoked" ? 0 : FIRST_LAYERS.indexOf(refusing ?? "");
  const rulesOf = (layer: string): string[] => {
    if (!policy || !tool) return [];
    if (layer === LAYER.roles) return rolesFinding(policy, policy.identify(grant).roles, tool).rules;
    if (layer === LAYER.step) return [policy.sourceOf(policy.step(grant.agent, grant.step), tool.id)];
    return [declarationOf(policy, tool)];
  };
  const passed = FIRST_LAYERS.slice(0, refusedAt === -1 ? undefined : refusedAt).map(
    (layer): Finding => ({ layer, verdict: "allow", detail: "passed", rules: rulesOf(layer) }),
  );
  if (!refusing || judged.some(({ verdict }) => verdict === "deny")) return [...passed, ...judged];
  const refusal = asRecorded(refusing, record);
  // The record names the step's rule, which has no say in these.
  if (refusing === LAYER.declaration || refusing === LAYER.objects) refusal.rules = rulesOf(refusing);
  if (["gateway", "revocation"].includes(refusing)) refusal.rules = [];
  return [...passed, ...judged, refusal];
}

/** The record says only that the grant lacked the tool. The configuration that issued the grant says why. */
function whyHidden(record: CallRecord, grant: Grant, policy?: Policy, tool?: Tool): Finding[] {
  const lacking = { ...asRecorded("grant", record), detail: `${record.tool} was not in the grant` };
  if (!policy || !tool) return [lacking];
  const findings = [
    rolesFinding(policy, policy.identify(grant).roles, tool),
    stepFinding(policy, policy.step(grant.agent, grant.step), tool),
  ];
  if (findings.some(({ verdict }) => verdict === "deny")) return findings;
  return [...findings, { ...lacking, detail: "whoever asked for this grant asked for less", rules: [] }];
}
