import { plural } from "../../model/text.ts";
import { markdownText } from "../diff/markdown.ts";
import type { Replay, Shift, ShiftedCalls } from "./replay.ts";

const HEADINGS: Record<Shift, string> = {
  refused: "Would now be refused",
  allowed: "Would now be allowed",
  unjudged: "Cannot judge",
};

export function describeGroup({ agent, step, tool, why, calls, decisions }: ShiftedCalls): string {
  const ids = decisions.join(", ") + (calls > decisions.length ? ", …" : "");
  return `${plural(calls, "call")} of ${tool} by ${agent} in ${step}: ${why} (${ids})`;
}

/** It names no user and no argument's value, since it may end up in a pull request. */
export function describeReplay(replay: Replay): string[] {
  const sections = (Object.keys(HEADINGS) as Shift[]).flatMap((shift) => {
    if (replay[shift] === 0) return [];
    const groups = replay.groups.filter((group) => group.shift === shift);
    const orphans = groups.reduce((rest, { calls }) => rest - calls, replay[shift]);
    return [
      "",
      `### ${HEADINGS[shift]}: ${plural(replay[shift], "call")}`,
      "",
      ...groups.map((group) => `- ${markdownText(describeGroup(group))}`),
      ...(orphans > 0 ? [`- ${plural(orphans, "call")} whose grant is no longer stored`] : []),
    ];
  });
  return [
    `Of ${plural(replay.calls, "call")} in the journal, ${replay.unchanged} would be decided as before.`,
    ...sections,
  ];
}
