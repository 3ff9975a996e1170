/** Attribute policies: every layer must allow the call on each object that it names, and their obligations are met. */

import type { ObjectTypeSpec } from "../../config/policy-schema.ts";
import type { Json } from "../../model/json.ts";
import type { KnownObject } from "../../model/objects.ts";
import { Refusal } from "../../model/refusal.ts";
import { intersectPermits } from "../../model/scope.ts";
import type { DecisionPoint } from "../../policy/layers/authzen.ts";
import { meetsAll, type Obligations, strictest } from "../../policy/layers/question.ts";
import { now } from "../../store/clock.ts";
import type { Store } from "../../store/store.ts";
import type { Capability } from "../capability.ts";
import { callsCharge } from "../charges.ts";
import { omitFields } from "../fields.ts";
import type { Checked, Sieve } from "../ticket.ts";
import { candidatesIn, keepVisible, maskOfList } from "./discovery.ts";
import { type Judgement, judge, recordOf } from "./judge.ts";
import { attributesIn, deniedOn, LookUps, type Naming, objectsNamed } from "./look-up.ts";
import type { Passage, Stage } from "./stage.ts";

/** Each record names the verdicts on this many of a call's objects. */
const MOST_RECORDED = 20;

export class PolicyStage implements Stage {
  readonly everyRound = true;
  readonly #lookUps = new LookUps();

  constructor(
    private readonly store: Store,
    private readonly points: DecisionPoint[],
  ) {}

  concerns({ policy }: Capability, { tool }: Checked): boolean {
    if (policy.layers.length === 0 && this.points.length === 0) return tool.hasObjects;
    // Remit's own tool is in no schema.
    return policy.catalog.tools.has(tool.id);
  }

  async clear(passage: Passage, checked: Checked): Promise<Checked> {
    const { capability, call, record } = passage;
    const { tool, args } = checked;
    const named = objectsNamed(tool, args, capability.policy.limits.objects_per_call);
    const objects = await Promise.all(
      named.map((naming) => this.#lookUps.find(passage, naming, tool.effect !== "read")),
    );
    const judgements = await judge(
      capability,
      this.points,
      tool,
      objects.length > 0 ? objects : [undefined],
      record.decision,
    );
    const denied = judgements.find(({ denial }) => denial);
    record.policies = (denied ? [denied] : judgements.slice(0, MOST_RECORDED)).map(recordOf);
    if (denied) throw refusalFor(denied);

    const obligations = strictest(judgements.map((judgement) => judgement.obligations));
    const bound =
      tool.effect === "read" || objects.length === 0 ? checked : { ...checked, attributes: objects };
    if (!obligations && !tool.spec.finds) return bound;
    if (
      call.more?.task !== undefined &&
      (obligations?.mask?.length || obligations?.rows !== undefined || tool.spec.finds)
    )
      throw cannotBeMet("a task's result");
    return {
      ...meet(capability, bound, obligations ?? {}),
      obligations,
      sieve: this.#sieveFor(passage, checked, obligations),
    };
  }

  #sieveFor(passage: Passage, { tool }: Checked, obligations: Obligations | undefined): Sieve | undefined {
    const { finds } = tool.spec;
    if (!finds)
      return obligations?.mask?.length
        ? async () => ({ keep: (value) => omitFields(value, obligations.mask ?? []) })
        : undefined;
    return async (parts) => {
      const { capability, record } = passage;
      const listed = candidatesIn(finds, parts);
      const candidates = [...listed].slice(0, capability.policy.limits.objects_per_call);
      const known = await Promise.all(
        candidates.map(([id, items]) => this.#describe(passage, { type: finds.type, id }, items)),
      );
      const judgements = await judge(
        capability,
        this.points,
        tool,
        known.filter((object) => object !== undefined),
        record.decision,
      );
      // The call is over, so it is too late to have it approved or counted for the sake of one line.
      const allowed = judgements.filter(
        ({ denial, obligations: { approval, calls, ttlMs } = {} }) =>
          !denial && meetsAll(obligations, { approval, calls }) && !hasRunOut(capability, ttlMs),
      );
      const { mask = [], rows } =
        strictest([obligations, ...allowed.map((judgement) => judgement.obligations)]) ?? {};
      const ids = allowed.slice(0, rows).map(({ object }) => object?.id ?? "");
      // What an isolated sub-agent finds must not surface in its parent's next step.
      if (capability.labelHolders.length === 1)
        await this.store.grants.noteFound(capability.grant.run, finds.type, ids);
      const visible = new Set(ids);
      return {
        keep(value) {
          const kept = keepVisible(finds, visible, value);
          return kept === undefined ? undefined : omitFields(kept, maskOfList(finds, mask));
        },
        isList: true,
        cut: listed.size > candidates.length,
      };
    };
  }

  /** A listed object that brings all its attributes needs no look-up. One that cannot be known is not shown. */
  async #describe(passage: Passage, naming: Naming, items: Json[]): Promise<KnownObject | undefined> {
    const spec = passage.capability.policy.config.spec.objects[naming.type] as ObjectTypeSpec;
    const accounts = items.map((item) => attributesIn(spec, naming.id, item));
    // Lines are kept by their id, so one that is allowed must not vouch for another.
    if (new Set(accounts.map((account) => JSON.stringify(account))).size > 1) return undefined;
    const [attributes = ""] = accounts;
    const isComplete =
      typeof attributes !== "string" &&
      Object.keys(attributes).length === Object.keys(spec.attributes).length;
    if (isComplete) return { ...naming, attributes };
    return this.#lookUps.find(passage, naming, false).catch((error: unknown) => {
      if (error instanceof Refusal) return undefined;
      throw error;
    });
  }
}

function refusalFor({ object, denial }: Judgement): Refusal {
  const { layer, rules = [], note, message } = denial ?? {};
  const reason = `${layer} layer${note ? `: ${note}` : ""}`;
  if (object) return deniedOn(object, reason, rules[0], message);
  return new Refusal("policy_denied", `policy does not allow this call.${message ? ` ${message}` : ""}`, {
    reason,
    rule: rules[0],
  });
}

export function cannotBeMet(where: string): Refusal {
  return new Refusal(
    "policy_denied",
    `policy limits what this call may return, which Remit cannot do for ${where}.`,
    { reason: "an obligation cannot be met" },
  );
}

function hasRunOut({ grant }: Capability, ttlMs = Infinity): boolean {
  return now() - grant.issuedAt >= ttlMs;
}

function meet(
  capability: Capability,
  checked: Checked,
  { approval, mask, rows, calls, ttlMs }: Obligations,
): Checked {
  const { grant } = capability;
  const { tool } = checked;
  if (tool.kind !== "tool" && (mask?.length || rows !== undefined)) throw cannotBeMet(`a ${tool.kind}`);
  if (checked.permit.preview_only && mask?.length) throw cannotBeMet("a preview");
  if (hasRunOut(capability, ttlMs)) {
    throw new Refusal(
      "policy_denied",
      "the time that policy gives for this call has run out. The grant must be renewed.",
      { reason: "expired" },
    );
  }
  const permit = intersectPermits(checked.permit, {
    tool: tool.id,
    ttl_ms: ttlMs ?? Infinity,
    rows,
    approval: approval?.length ? approval : undefined,
  });
  const counted =
    calls === undefined
      ? undefined
      : [
          callsCharge(
            `${grant.run}/${grant.step}/policy/${tool.id}`,
            `calls.${tool.listedName}`,
            calls,
            "a policy",
          ),
        ];
  return { ...checked, permit, counted, isObliged: rows !== undefined };
}
