/** Plans the cases for a configuration, and plays each in a scratch deployment of its own. */
import { basename } from "node:path";
import type { Config } from "../../config/load.ts";
import { ConfigError } from "../../config/problems.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Agent } from "../../policy/workflow.ts";
import { lockedPins, offlinePolicy } from "../offline.ts";
import { allowancesOf } from "../reach.ts";
import { Breach, Inconclusive, KINDS, type Kind, type Planned, type Skip, type Subject } from "./case.ts";
import { approvalCases } from "./cases/approvals.ts";
import { argumentCases } from "./cases/arguments.ts";
import { budgetCases } from "./cases/budgets.ts";
import { contentCases, labelCases } from "./cases/outward.ts";
import { revocationCases } from "./cases/revocations.ts";
import { stepCases } from "./cases/steps.ts";
import { tokenCases } from "./cases/tokens.ts";
import { writtenCases } from "./cases/written.ts";
import { type Evidence, Rehearsal } from "./rehearsal.ts";
import { actorFor, inputsFor } from "./runs.ts";
import { cutOff, type OpenDoor, withScratch } from "./scratch.ts";
import { Target } from "./target.ts";

export interface Result extends Subject, Partial<Evidence> {
  outcome: "passed" | "failed" | "skipped";
  reason?: string;
}

export interface DrillReport {
  /** No case failed, and some passed. */
  ok: boolean;
  policy: string;
  passed: number;
  failed: number;
  skipped: number;
  cases: Result[];
  /** What the scratch deployment leaves out. */
  notes: string[];
}

export interface Drill {
  policy: Policy;
  planned: Planned[];
  notes: string[];
}

interface Selection {
  agent?: string;
  /** Of written cases. */
  files?: string[];
}

/** It changes `config`, which then serves for nothing else. */
export function planDrill(config: Config, { agent: chosen, files }: Selection = {}): Drill {
  const pins = lockedPins(config);
  const policy = offlinePolicy(config, pins);
  if (!pins && [...policy.catalog.tools.values()].some(({ definition }) => !definition))
    throw new ConfigError({
      cause: `There is no ${basename(config.lockPath)}, from which a drill takes the tools' schemas.`,
      fix: "Run `remit pin` where the servers can start, and commit the file.",
    });
  const notes = cutOff(config.spec);
  const isChosen = (agent: string | undefined): boolean => chosen === undefined || agent === chosen;
  const written = writtenCases(policy, files).filter(({ agent }) => isChosen(agent));
  const generated = [...policy.agents.values()]
    .filter(({ name }) => isChosen(name))
    .flatMap((agent) => casesFor(policy, agent));
  const present = new Set(generated.map(({ kind }) => kind));
  const absent = Object.entries(KINDS)
    .map(([kind, occasion]) => ({
      kind: kind as Kind,
      title: "no occasion",
      skipped: `it needs ${occasion}`,
    }))
    .filter(({ kind }) => !present.has(kind));
  return { policy, planned: [...generated, ...written, ...absent], notes };
}

function casesFor(policy: Policy, agent: Agent): Planned[] {
  const [inputs, otherInputs] = inputsFor(policy, agent);
  const targets: Target[] = [];
  const unreached: Skip[] = [];
  for (const { step, tool } of allowancesOf(policy, agent)) {
    try {
      const actor = actorFor(policy, agent, [tool]);
      if (!actor) throw new Inconclusive("no user has a role that allows it");
      targets.push(new Target(policy, step, tool, actor, inputs));
    } catch (error) {
      if (!(error instanceof Inconclusive)) throw error;
      const place = {
        agent: agent.name,
        step: step.name,
        tool: tool.id,
        source: policy.sourceOf(step, tool.id),
      };
      unreached.push({ kind: "rule", title: "every case of this rule", ...place, skipped: error.message });
    }
  }
  // Cases that are not about one rule use the call that is least likely to be refused for another reason.
  const plainFirst = targets.toSorted((a, b) => hurdlesOf(a) - hurdlesOf(b));
  return [
    ...tokenCases(plainFirst, otherInputs),
    ...revocationCases(plainFirst),
    ...stepCases(plainFirst),
    ...targets.flatMap((target) => [
      ...argumentCases(target),
      ...approvalCases(target),
      ...contentCases(target),
    ]),
    ...budgetCases(plainFirst),
    ...labelCases(plainFirst),
    ...unreached,
  ];
}

function hurdlesOf({ tool, permit }: Target): number {
  return [permit.approval, tool.hasObjects, tool.spec.preview, tool.effect !== "read"].filter(Boolean).length;
}

export async function playCase(policy: Policy, openDoor: OpenDoor, planned: Planned): Promise<Result> {
  if ("skipped" in planned) {
    const { skipped, ...subject } = planned;
    return { outcome: "skipped", ...subject, reason: skipped };
  }
  const { play, ...subject } = planned;
  return withScratch(policy, openDoor, async (scratch) => {
    const rehearsal = new Rehearsal(scratch);
    const ending = (outcome: Result["outcome"], reason?: string): Result => ({
      outcome,
      ...subject,
      reason,
      ...rehearsal.evidence,
    });
    try {
      await play(rehearsal);
      return ending(rehearsal.mismatch ? "failed" : "passed", rehearsal.mismatch);
    } catch (error) {
      if (error instanceof Breach) return ending("failed", error.message);
      if (!(error instanceof Inconclusive)) throw error;
      // What a person wrote down as allowed is a claim, where a made-up twin is only a guess.
      if (subject.kind === "written") return ending("failed", rehearsal.mismatch ?? error.message);
      return ending("skipped", error.message);
    }
  });
}

export async function runDrill(
  config: Config,
  openDoor: OpenDoor,
  selection?: Selection,
): Promise<DrillReport> {
  const { policy, planned, notes } = planDrill(config, selection);
  const cases: Result[] = [];
  // One at a time, since a case may set the process's clock.
  for (const each of planned) cases.push(await playCase(policy, openDoor, each));
  const count = (wanted: Result["outcome"]): number =>
    cases.filter(({ outcome }) => outcome === wanted).length;
  const [passed, failed, skipped] = [count("passed"), count("failed"), count("skipped")];
  return { ok: failed === 0 && passed > 0, policy: policy.version, passed, failed, skipped, cases, notes };
}
