/** The smaller configuration that would have done: measure, cut, prove narrower, replay. */
import { rfc3339 } from "../../model/time.ts";
import type { Policy } from "../../policy/policy.ts";
import type { History } from "../replay/history.ts";
import { type Replay, replay } from "../replay/replay.ts";
import { type Cut, Cutter, type Settings } from "./cuts.ts";
import { type ChangedFile, Proposal } from "./proposal.ts";
import { type RepeatedRefusal, Usage } from "./usage.ts";

const FEWEST_REPEATS = 3;
const LISTED_CALLS = 5;

export interface Tightening {
  evidence: { records: number; calls: number; from?: string; to?: string; runs: Record<string, number> };
  changes: (Pick<Cut, "kind" | "message" | "runs" | "removes"> & { source: string })[];
  /** What is left as it is, and why. */
  kept: string[];
  /** Of the journal against the changes. If that refuses a call, they are withdrawn. */
  replay?: Replay;
  refusals: RepeatedRefusal[];
  files: ChangedFile[];
}

export async function proposeTightening(
  history: History,
  policy: Policy,
  settings: Settings,
): Promise<Tightening> {
  const usage = new Usage(policy);
  const { records, calls, firstMs, lastMs } = await history.read(usage);
  const { cuts, notes } = new Cutter(policy, usage, settings, (lastMs ?? 0) - (firstMs ?? 0));
  const proposal = new Proposal(policy).add(cuts);
  const replayed =
    proposal.cuts.length > 0 ? await replay(history, policy, proposal.policy, LISTED_CALLS) : undefined;
  const stands = replayed?.refused === 0;
  const [from, to] = [firstMs, lastMs].map((timeMs) => (timeMs === undefined ? undefined : rfc3339(timeMs)));
  const isChosen = (agent: string): boolean => agent === (settings.agent ?? agent);
  const runs = [...policy.agents]
    .filter(([name]) => isChosen(name))
    .map(([name, agent]) => [name, usage.of(agent).runs]);
  return {
    evidence: { records, calls, from, to, runs: Object.fromEntries(runs) },
    changes: (stands ? proposal.cuts : []).map(({ kind, message, runs, removes, path }) => ({
      kind,
      message,
      runs,
      removes,
      source: policy.config.sourceOf(path),
    })),
    kept: [...notes, ...proposal.withheld.map(({ cut, why }) => `Not proposed: ${cut.message}. ${why}`)],
    replay: replayed,
    refusals: [...usage.refusals.values()]
      .filter(({ agent, calls }) => calls >= FEWEST_REPEATS && isChosen(agent))
      .sort((a, b) => b.calls - a.calls),
    files: stands ? proposal.files : [],
  };
}
