/** Puts a call that nobody made through the gateway's own checks. No server or decision point is asked. */

import { LAYERS } from "../../config/policy-schema.ts";
import { Capability } from "../../gateway/capability.ts";
import type { OwnFiles } from "../../gateway/own-files.ts";
import { resolvePaths } from "../../gateway/paths.ts";
import { checkUri } from "../../gateway/resources.ts";
import { checkTables } from "../../gateway/sql/check-tables.ts";
import { mentionsIn } from "../../gateway/sql/mentions.ts";
import { judge, recordOf } from "../../gateway/stages/judge.ts";
import { type Naming, objectsNamed } from "../../gateway/stages/look-up.ts";
import { validateArguments } from "../../gateway/validate.ts";
import { describeRules } from "../../model/approval.ts";
import type { Actor, Grant, Inputs } from "../../model/grant.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Attributes, KnownObject } from "../../model/objects.ts";
import { Refusal, type RefusalCode } from "../../model/refusal.ts";
import type { Permit } from "../../model/scope.ts";
import { checkScope } from "../../model/scope.ts";
import { searchPathOf } from "../../model/sql-tools.ts";
import { describeDuration } from "../../model/time.ts";
import type { Tool } from "../../policy/catalog.ts";
import { lookupIn } from "../../policy/inputs.ts";
import { type Obligations, strictest } from "../../policy/layers/question.ts";
import type { Policy } from "../../policy/policy.ts";
import { grantedPermit } from "../../policy/rule.ts";
import { now } from "../../store/clock.ts";
import {
  changesFor,
  declarationOf,
  declared,
  denial,
  type Explanation,
  type Finding,
  LAYER,
  policyFindings,
  rolesFinding,
  stepFinding,
  undeclared,
  verdictOf,
} from "./explanation.ts";

export interface WhatIf extends Actor {
  step: string;
  purpose?: string;
  /** `server.tool`, or the name that clients see. */
  tool: string;
  args: JsonObject;
  /** The run's inputs, and under `$found.TYPE` what it has found. */
  inputs: Inputs;
  /** Stands in for the look-up. */
  attributesOf(object: Naming): Attributes;
}

export async function explainWhatIf(policy: Policy, ownFiles: OwnFiles, call: WhatIf): Promise<Explanation> {
  const { agent, user, step } = call;
  const tool = policy.catalog.tools.get(call.tool) ?? policy.catalog.byListedName.get(call.tool);
  const trial = new Trial(policy, call);
  if (tool) await trial.run(tool, ownFiles);
  else trial.note(undeclared(policy, call.tool), "tool_not_granted");
  const { layers, code, obligations, notes } = trial;
  const verdict = verdictOf(layers);
  return {
    agent,
    user,
    step,
    tool: tool?.id ?? call.tool,
    verdict,
    code,
    layers,
    obligations: verdict === "deny" ? undefined : obligations,
    changes: changesFor(layers, policy),
    notes,
  };
}

/** Unlike the pipeline it goes on after a refusal, to show all that stands in the way. */
class Trial {
  readonly layers: Finding[] = [];
  readonly notes: string[] = [];
  /** Of the first refusal, which is the one that a caller would get. */
  code: RefusalCode | undefined;
  obligations: string[] = [];
  readonly #capability: Capability;

  constructor(
    private readonly policy: Policy,
    private readonly call: WhatIf,
  ) {
    const { agent, user, purpose, inputs } = call;
    const step = policy.step(agent, call.step);
    const actor = { agent, user, tenant: policy.identify(call).tenant };
    const scope = policy.scopeFor(actor, step, inputs);
    const issuedAt = now();
    const grant: Grant = {
      ...actor,
      id: "",
      run: "",
      step: step.name,
      purpose,
      policy: policy.version,
      scopeHash: scope.hash,
      issuedAt,
      expiresAt: issuedAt + step.ttlMs,
    };
    this.#capability = new Capability(grant, scope, policy);
  }

  note(finding: Finding, code: RefusalCode): void {
    this.layers.push(finding);
    if (finding.verdict === "deny") this.code ??= code;
  }

  async run(tool: Tool, ownFiles: OwnFiles): Promise<void> {
    const { policy } = this;
    const { step, situation } = this.#capability;
    const permit = this.#permitFor(tool);
    let { args } = this.call;

    this.note(rolesFinding(policy, situation.roles, tool), "tool_not_granted");
    if (!permit) this.note(stepFinding(policy, step, tool), "tool_not_granted");
    const isDeclared = await this.#passes(LAYER.declaration, tool, () => {
      if (tool.definition) validateArguments(tool, args);
      args = resolvePaths(tool, permit ?? { tool: tool.id, ttl_ms: 0 }, args, ownFiles);
      if (tool.kind === "resource") checkUri(tool, String(args.uri), ownFiles);
    });
    const unpinned = { verdict: "open", detail: "not pinned yet, so its schema is unknown" } as const;
    if (isDeclared) this.layers.push({ ...declared(policy, tool), ...(!tool.definition && unpinned) });
    if (permit && (await this.#passes(LAYER.step, tool, () => this.#checkRule(tool, permit, args))))
      this.layers.push(stepFinding(policy, step, tool));

    let named: Naming[] = [];
    const areIds = await this.#passes(LAYER.objects, tool, () => {
      named = objectsNamed(tool, args, policy.limits.objects_per_call);
    });
    const demanded = areIds ? await this.#askPolicies(tool, named) : undefined;
    if (permit) this.obligations = describeObligations(permit, demanded, situation);

    if (tool.spec.finds) this.notes.push(`Each ${tool.spec.finds.type} in the result is judged by itself.`);
    if (this.code === undefined)
      this.notes.push("Budgets, labels, screening and revocations can still refuse it.");
  }

  /** Also where the user's roles leave the tool out of the grant. */
  #permitFor(tool: Tool): Permit | undefined {
    const { step, scope } = this.#capability;
    const rule = step.rules.get(tool.id);
    const lookup = lookupIn(this.call.inputs, {
      user: this.call.user,
      tenant: this.policy.identify(this.call).tenant,
    });
    return (
      scope.permits.get(tool.id) ??
      (rule && grantedPermit(rule, step.ttlMs, { lookup, folder: this.policy.config.folderOf(step.path) }))
    );
  }

  async #checkRule(tool: Tool, permit: Permit, args: JsonObject): Promise<void> {
    checkScope(permit, args, now());
    const { config, limits } = this.policy;
    const server = config.spec.servers[tool.server];
    if (server?.postgres === undefined || tool.name !== "query" || typeof args.sql !== "string") return;
    checkTables(permit, (await mentionsIn(args.sql, limits)).tables, searchPathOf(server));
    this.notes.push("Its functions and types are not checked here, since that needs the database.");
  }

  async #passes(layer: string, tool: Tool, check: () => unknown): Promise<boolean> {
    try {
      await check();
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const rule =
        layer === LAYER.step
          ? this.policy.sourceOf(this.#capability.step, tool.id, error.details.argument)
          : declarationOf(this.policy, tool);
      this.note(denial(layer, error, rule), error.code);
      return false;
    }
  }

  async #askPolicies(tool: Tool, named: Naming[]): Promise<Obligations | undefined> {
    const { config } = this.policy;
    const objects = named.length > 0 ? named.flatMap((naming) => this.#suppose(naming) ?? []) : [undefined];
    const judgements = await judge(this.#capability, [], tool, objects, "");
    for (const finding of policyFindings(this.policy, tool, judgements.map(recordOf)))
      this.note(finding, "policy_denied");
    for (const layer of LAYERS) {
      for (const [index, entry] of config.spec.policies[layer].entries()) {
        if (typeof entry === "string") continue;
        const rules = [config.sourceOf(["policies", layer, index])];
        this.layers.push({ layer: `decision point (${layer})`, verdict: "open", detail: "not asked", rules });
      }
    }
    return strictest(judgements.map(({ obligations }) => obligations));
  }

  #suppose(object: Naming): KnownObject | undefined {
    const { config } = this.policy;
    const given = this.call.attributesOf(object);
    const specs = Object.entries(config.spec.objects[object.type]?.attributes ?? {});
    // A look-up that works answers about the object that it was asked for.
    const ownId = specs.flatMap(([name, { field }]) =>
      field === "$id" || name === "id" ? [[name, object.id]] : [],
    );
    const attributes: Attributes = { ...Object.fromEntries(ownId), ...given };
    const lacking = specs.filter(([name, { optional }]) => !optional && !Object.hasOwn(attributes, name));
    if (lacking.length === 0) return { ...object, attributes };
    this.layers.push({
      layer: LAYER.objects,
      verdict: "open",
      object,
      detail: `not looked up; give ${lacking.map(([name]) => `--attribute ${name}=…`).join(" ")}`,
      rules: [config.sourceOf(["objects", object.type])],
    });
    return undefined;
  }
}

function describeObligations(
  permit: Permit,
  demanded: Obligations | undefined,
  requester: { user: string; tenant?: string },
): string[] {
  const stated = { approval: permit.approval, rows: permit.rows, calls: permit.calls, ttlMs: permit.ttl_ms };
  const { approval, mask, rows, calls, ttlMs = permit.ttl_ms } = strictest([stated, demanded]) ?? {};
  return [
    approval?.length ? `needs ${describeRules(approval, requester)}` : undefined,
    permit.preview_only && "only previews",
    permit.fields && `shows only ${permit.fields.join(", ")}`,
    mask?.length ? `masks ${mask.join(", ")}` : undefined,
    rows === undefined ? undefined : `rows: at most ${rows}`,
    calls === undefined ? undefined : `calls: at most ${calls}`,
    `expires ${describeDuration(ttlMs)} after the grant's issue`,
  ].filter((line) => line !== undefined);
}
