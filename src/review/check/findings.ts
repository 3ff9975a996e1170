import type { AssertionSpec } from "../../config/assertion-schema.ts";
import { listOf } from "../../model/json.ts";
import { moneyUnits } from "../../model/meters.ts";
import { listSome } from "../../model/text.ts";
import type { Policy } from "../../policy/policy.ts";
import { boundText } from "./bounds.ts";
import type { LabelPath } from "./label-paths.ts";
import type { WorstCase } from "./worst-case.ts";

/** Each kind of finding. An error fails the command. */
export const KINDS = {
  assertion: { level: "error", title: "An assertion does not hold" },
  drift: { level: "error", title: "A live server differs from the file or its pins" },
  unreachable_step: { level: "error", title: "A step cannot be reached" },
  irreversible: { level: "warning", title: "An irreversible tool can run without a person" },
  label_leaves: { level: "warning", title: "Labelled data can reach an outside party" },
  label_shed: { level: "warning", title: "Labelled data can be stored without its label" },
  unmetered: { level: "warning", title: "An argument looks like something to meter, and is not declared so" },
  not_compared: { level: "warning", title: "Something could not be examined" },
  undeclared: { level: "note", title: "A server offers tools that the file does not declare" },
  free_arguments: { level: "note", title: "The model chooses these arguments" },
} as const;

export interface Finding {
  kind: keyof typeof KINDS;
  agent?: string;
  message: string;
  /** `file:line` */
  source: string;
}

const WAYS = {
  accepts: "which accepts it",
  condition: "for the arguments that its `accepts` names",
  approval: "if a person approves",
  sanitiser: "once a sanitising tool has cleaned it",
};

export function describePath({
  label,
  from,
  steps,
  to,
  by,
  approved,
  delegated,
  indirect,
}: LabelPath): string {
  const asked = approved && by !== "approval" ? ", and a person approves each call" : "";
  const beneath = indirect ? ", if a view or partition there holds it," : "";
  return `"${label}" from ${listSome(from, 3)}${beneath} can reach ${to} (${steps.join(" → ")}${delegated ? ", or a sub-agent there" : ""}), ${WAYS[by]}${asked}`;
}

export function findingsOf({ agent, tools, paths, steps }: WorstCase): Finding[] {
  const findings: Finding[] = [];
  const add = (kind: Finding["kind"], source: string, message: string): unknown =>
    findings.push({ kind, agent, message, source });
  for (const { name, reachable, source } of steps)
    if (!reachable) add("unreachable_step", source, `No \`next\` leads to the step ${name}.`);
  for (const { step, tool, source, withoutPerson, unmetered, free } of tools) {
    if (withoutPerson)
      add("irreversible", source, `${tool} runs without a person in ${step}: ${withoutPerson}.`);
    for (const { argument, what, key } of unmetered)
      add(
        "unmetered",
        source,
        `${argument} of ${tool} looks like ${what}, and is not in the tool's \`${key}\`.`,
      );
    if (!free)
      add(
        "not_compared",
        source,
        `${tool} is not pinned, so its arguments are not known. Run \`remit pin\`.`,
      );
    else if (free.length > 0)
      add("free_arguments", source, `In ${step}, the model chooses ${listSome(free)} of ${tool}.`);
  }
  for (const path of paths) {
    if (path.outside) add("label_leaves", path.source, `${describePath(path)}.`);
    else if (path.sheds)
      add(
        "label_shed",
        path.source,
        `${describePath(path)}. Another run could read it there without the label.`,
      );
  }
  return findings;
}

export function failedAssertions(policy: Policy, cases: WorstCase[]): Finding[] {
  const named = (patterns: string | string[] = []): Set<string> =>
    new Set(listOf(patterns).flatMap((pattern) => policy.catalog.matching(pattern).map(({ id }) => id)));
  return policy.config.spec.assertions.flatMap((assertion, index) => {
    const [forbidden, targets] = [named(assertion.never_calls), named(assertion.never_reaches)];
    return cases
      .filter(({ agent }) => agent === (assertion.agent ?? agent))
      .flatMap((worst) =>
        breaches(assertion, forbidden, targets, worst).map(
          (message): Finding => ({
            kind: "assertion",
            agent: worst.agent,
            message,
            source: policy.config.sourceOf(["assertions", index]),
          }),
        ),
      );
  });
}

function breaches(
  assertion: AssertionSpec,
  forbidden: Set<string>,
  targets: Set<string>,
  { bounds, tools, paths }: WorstCase,
): string[] {
  const {
    spends_at_most,
    messages_at_most,
    writes_at_most,
    never_reaches = [],
    label,
    unless_approved,
  } = assertion;
  const overruns = bounds.flatMap((bound) => {
    const { quantity } = bound;
    const isSpend = quantity.startsWith("spend.");
    const inCurrency =
      Object.keys(spends_at_most).length > 0
        ? (spends_at_most[quantity.slice("spend.".length)] ?? { run: 0 })
        : undefined;
    const claimed = isSpend ? inCurrency : { messages: messages_at_most, writes: writes_at_most }[quantity];
    return (["run", "day"] as const).flatMap((span) => {
      const most = claimed?.[span]?.toString();
      const worst = bound[span];
      if (
        most === undefined ||
        (worst !== undefined && worst <= (isSpend ? (moneyUnits(most) ?? 0n) : BigInt(most)))
      )
        return [];
      return `${quantity} per ${span} can be ${boundText(quantity, worst)}, and is asserted to be at most ${most}.`;
    });
  });
  const isTarget = ({ to, outside }: LabelPath): boolean =>
    targets.has(to) || (outside && listOf(never_reaches).includes("outside"));
  return [
    ...overruns,
    ...tools
      .filter(({ tool, effect }) => forbidden.has(tool) && effect !== "preview")
      .map(({ tool, step }) => `${tool} can be called in ${step}.`),
    ...tools.flatMap(({ tool, step, consults = [] }) =>
      consults
        .filter((other) => forbidden.has(other))
        .map((other) => `${other} is called for ${tool} in ${step}.`),
    ),
    ...tools
      .filter(({ withoutPerson }) => assertion.irreversible_needs_a_person && withoutPerson)
      .map(({ tool, step, withoutPerson }) => `${tool} runs without a person in ${step}: ${withoutPerson}.`),
    ...paths
      .filter(
        (path) =>
          path.label === label &&
          isTarget(path) &&
          path.by !== "sanitiser" &&
          !(unless_approved && path.approved),
      )
      .map((path) => `${describePath(path)}.`),
  ];
}
