import { listOf } from "../model/json.ts";
import { allLabels } from "./label-references.ts";
import { type Report, suggest } from "./problems.ts";
import type { ConfigSpec } from "./schema.ts";
import { checkToolPattern } from "./tool-patterns.ts";

/** An assertion about a name that does not exist would hold for ever. */
export function checkAssertions(spec: ConfigSpec, declared: ReadonlySet<string>, report: Report): void {
  for (const [index, assertion] of spec.assertions.entries()) {
    const path = ["assertions", index];
    const {
      agent,
      label,
      never_reaches,
      never_calls,
      spends_at_most,
      messages_at_most,
      writes_at_most,
      irreversible_needs_a_person,
    } = assertion;
    if (agent !== undefined && !Object.hasOwn(spec.agents, agent))
      report([...path, "agent"], `There is no agent "${agent}".`, suggest(agent, Object.keys(spec.agents)));
    if (label !== undefined && !allLabels(spec).has(label))
      report([...path, "label"], `Nothing carries the label "${label}".`, suggest(label, allLabels(spec)));
    if ((label === undefined) !== (never_reaches === undefined))
      report(
        path,
        "`label` and `never_reaches` go together.",
        "Write { label: NAME, never_reaches: outside }.",
      );
    for (const pattern of [
      ...listOf(never_calls ?? []),
      ...listOf(never_reaches ?? []).filter((target) => target !== "outside"),
    ]) {
      checkToolPattern(pattern, declared, path, report);
    }
    const bounds = [...Object.values(spends_at_most), messages_at_most, writes_at_most].flatMap((spans) =>
      Object.values(spans ?? {}),
    );
    if (bounds.length === 0 && (never_calls ?? never_reaches ?? irreversible_needs_a_person) === undefined) {
      report(path, "This assertion claims nothing.", "Add, for example, `writes_at_most: { run: 5 }`.");
    }
  }
}
