/** The two ways past a label that a tool does not accept: a sanitising tool's own output, or a person's approval. */

import type { PlanBook } from "../../broker/approvals/plan-book.ts";
import { Sanitised } from "../../broker/sanitised.ts";
import type { ApprovalRule } from "../../model/approval.ts";
import { listedValues } from "../../model/constraint.ts";
import { joinName } from "../../model/dotted.ts";
import { asArray, asObject, canonicalJson, isObject, type Json, own } from "../../model/json.ts";
import { includesRelease, type Release } from "../../model/labels.ts";
import type { Shape } from "../../model/shape.ts";
import { exceptionRules } from "../../policy/rule.ts";
import { now } from "../../store/clock.ts";
import type { SeenGrant } from "../../store/store.ts";
import type { Reply } from "../../upstreams/caller.ts";
import type { Capability } from "../capability.ts";
import { destinationsOf } from "../destinations.ts";
import { parseOrNothing } from "../filter.ts";
import { flowDenied, labelsInTheWay } from "../flow.ts";
import { type Checked, needsPlanner, type Ticket } from "../ticket.ts";
import { alsoNeeding, type Passage, type Stage } from "./stage.ts";

export class ReleaseStage implements Stage {
  constructor(private readonly book: PlanBook) {}

  concerns(capability: Capability, checked: Checked): boolean {
    const flow = capability.policy.flows.get(checked.tool.id);
    // A person is never asked about a call that a label would stop.
    return (
      flow !== undefined &&
      (flow.sanitises.length > 0 || needsPlanner(checked) || labelsInTheWay(capability, checked).length > 0)
    );
  }

  async clear({ capability }: Passage, checked: Checked): Promise<Checked> {
    capability.learnLabels(await this.book.store.calls.labels(capability.labelHolders));
    const blocking = labelsInTheWay(capability, checked);
    if (blocking.length === 0 || checked.permit.preview_only) return checked;
    const { tool, args } = checked;
    const written = capability.step.rules.get(tool.id)?.clauses.find(({ spec }) => spec.flow)?.spec.flow;
    const rules: ApprovalRule[] = [];
    const releases: Release[] = [];
    const approvals: SeenGrant[] = [...(checked.approvals ?? [])];
    for (const held of blocking) {
      const { label } = held;
      if (await this.#isSanitised(capability, checked, label)) continue;
      const needed = exceptionRules(written ?? own(capability.policy.config.spec.labels, label)?.approval);
      if (needed.length === 0) throw flowDenied(capability, checked, held);
      for (const to of destinationsOf(tool, args)) {
        const earlier = await this.#earlierApproval(capability, checked, { label, to }, needed);
        if (earlier) approvals.push(earlier);
        else {
          releases.push({ label, to });
          rules.push(...needed);
        }
      }
    }
    return alsoNeeding(checked, rules, {
      released: blocking.map(({ label }) => label),
      releases: releases.length > 0 ? releases : undefined,
      approvals,
    });
  }

  async settle({ capability }: Passage, { tool }: Ticket, reply: Reply): Promise<Reply> {
    const labels = capability.policy.flows.get(tool.id)?.sanitises ?? [];
    const { result } = reply;
    if (labels.length === 0 || !result || result.isError === true) return reply;
    const texts = asArray(result.content).map((block) => asObject(block).text);
    const values = [
      result.structuredContent,
      ...texts,
      ...texts.map((text) => parseOrNothing(text, capability.policy.limits.json_depth)),
    ];
    await new Sanitised(this.book.store, capability.grant.run).note(
      labels,
      values.filter((value) => value !== undefined),
    );
    return reply;
  }

  /** True if the model wrote none of the arguments: each is a sanitiser's output, or one of a few values fixed beforehand. */
  async #isSanitised(
    { grant, policy }: Capability,
    { tool, permit, args }: Checked,
    label: string,
  ): Promise<boolean> {
    if (![...policy.flows.values()].some(({ sanitises }) => sanitises.includes(label))) return false;
    const sanitised = new Sanitised(this.book.store, grant.run);
    let sanitisedParts = 0;
    const isClean = async (value: Json, name: string, shape: Shape | undefined): Promise<boolean> => {
      if (name !== "" && (await sanitised.has(label, value))) return ++sanitisedParts > 0;
      // The choice and order of a list's items could spell anything.
      if (Array.isArray(value)) return value.length === 1 && isClean(value[0] ?? null, name, shape?.items);
      if (isObject(value)) {
        for (const [key, member = null] of Object.entries(value)) {
          if (!shape?.names.includes(key) || !(await isClean(member, joinName(name, key), shape.member(key))))
            return false;
        }
        return true;
      }
      // A sub-agent's constraints were written by a model.
      const constraint = grant.delegation ? undefined : own(permit.args, name);
      const fixed = (constraint && listedValues(constraint, now())) ?? shape?.choices ?? [];
      return (
        typeof value === "boolean" || fixed.some((choice) => canonicalJson(choice) === canonicalJson(value))
      );
    };
    return (await isClean(args, "", tool.shape)) && sanitisedParts > 0;
  }

  /** Under `once`, the approval of this label for this destination holds for the rest of the run. */
  async #earlierApproval(
    { grant }: Capability,
    { tool }: Checked,
    release: Release,
    rules: ApprovalRule[],
  ): Promise<SeenGrant | undefined> {
    // Recipients that a preview will fill in are not known yet.
    if (!rules.every(({ once }) => once) || tool.spec.preview?.send.ids) return undefined;
    for (const plan of await this.book.store.plans.standing(grant.run)) {
      if (!includesRelease(plan.content.releases, release) || !(await this.book.meets(rules, plan))) continue;
      const seen = await this.book.seen(plan.standingGrant as string, tool.server);
      if (seen) return seen;
    }
    return undefined;
  }
}
