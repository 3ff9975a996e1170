import { stringifyJson } from "../model/json.ts";
import type { Explanation } from "../review/explain/explanation.ts";
import { table } from "./table.ts";

const HEADINGS = { allow: "Allowed", deny: "Refused", open: "Undecided" };

export function describeExplanation(explanation: Explanation): string[] {
  const { time, agent, user, step, tool, verdict, code, checked, layers, obligations, changes, notes } =
    explanation;
  const facts = Object.entries({ tool, agent, step, user, time, checked: checked && stringifyJson(checked) });
  const rows = layers.map(({ layer, verdict: answer, object, detail, rules }) => [
    `  ${answer}`,
    layer,
    rules.join(" "),
    object ? `${object.type} ${JSON.stringify(object.id)}: ${detail}` : detail,
  ]);
  const sections = [
    [
      `${HEADINGS[verdict]}${code ? `: ${code}` : ""}`,
      ...table(facts.flatMap(([name, value]) => (value === undefined ? [] : [[`  ${name}`, value]]))),
    ],
    table(rows),
    obligations ? ["The call:", ...obligations.map((line) => `  ${line}`)] : [],
    changes.flatMap(({ rule, text, fix }) => [
      `To change: ${rule}`,
      ...[text, fix].flatMap((line) => (line ? `  ${line}` : [])),
    ]),
    notes,
  ];
  return sections.flatMap((lines, index) => (index > 0 && lines.length > 0 ? ["", ...lines] : lines));
}
