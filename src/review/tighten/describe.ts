import { relative } from "node:path";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { listSome, plural } from "../../model/text.ts";
import { describeGroup } from "../replay/describe.ts";
import type { ChangedFile } from "./proposal.ts";
import type { Tightening } from "./tighten.ts";

/** For `git apply`, run in `folder`. */
export function patchOf(files: ChangedFile[], folder: string): string {
  const patches = files.map(({ path, before, after }) => {
    const name = relative(folder, path).replaceAll("\\", "/");
    const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
    return createTwoFilesPatch(`a/${name}`, `b/${name}`, before, after, undefined, undefined, options);
  });
  return patches.join("");
}

export function describeTightening({ evidence, changes, kept, replay, refusals }: Tightening): string[] {
  const section = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? ["", heading, ...lines.map((line) => `  ${line}`)] : [];
  const { calls, from, to } = evidence;
  const runs = Object.entries(evidence.runs).map(([agent, count]) => `${plural(count, "run")} of ${agent}`);
  const verdict = replay?.refused
    ? `The changes are withdrawn: they would refuse ${plural(replay.refused, "past call")}.`
    : `Nothing widens. Replayed ${plural(calls, "call")}: none that was allowed would be refused` +
      (replay?.unjudged ? `, but ${replay.unjudged} cannot be judged.` : ".");
  return [
    `Evidence: ${plural(calls, "call")}${from ? ` from ${from} to ${to}` : ""}; ${listSome(runs)}.`,
    ...section(
      "Proposed:",
      changes.map(({ message, runs, source }) => `${message}. (${plural(runs, "run")}; ${source})`),
    ),
    ...section("Left as it is:", kept),
    ...section(
      "Repeated refusals, for a person to judge with `remit explain`:",
      refusals.map(
        ({ agent, step, tool, code, calls, decision }) =>
          `${calls} × ${code}: ${tool} by ${agent} in ${step} (${decision})`,
      ),
    ),
    "",
    replay ? verdict : "Nothing is proposed.",
    ...(replay?.groups.map((group) => `  ${describeGroup(group)}`) ?? []),
  ];
}
