import { prettyJson, stringifyJson } from "./json.ts";
import type { PlanContent } from "./plan.ts";
import { makeVisible } from "./text.ts";

export function describeCost(cost: Record<string, string>): string {
  const parts = Object.entries(cost).map(([quantity, amount]) => {
    const [kind, subject] = quantity.split(/\.(.*)/);
    return kind === "destinations" ? `a call to ${subject}` : `${amount} ${subject ?? kind}`;
  });
  return parts.join(", ");
}

/** Everything that an approval would bind, in full, with no character that could hide or mislead. */
export function describePlan({
  agent,
  user,
  tenant,
  tool,
  arguments: args,
  selection,
  objects,
  expected,
  attributes = [],
  cost,
  releases = [],
  new_recipients = [],
  binds,
}: PlanContent): string[] {
  const block = (title: string, value: unknown): string[] =>
    value === undefined
      ? []
      : [
          `${title}:`,
          ...prettyJson(value)
            .split("\n")
            .map((line) => `  ${line}`),
        ];
  const versionOf = (version: unknown): string =>
    version === undefined ? "" : `, version ${stringifyJson(version)}`;
  return [
    `${agent}, for ${user}${tenant ? ` of ${tenant}` : ""}, asks to call ${tool}.`,
    ...releases.map(
      ({ label, to }) => `The run has read data labelled "${label}", which this call could pass to ${to}.`,
    ),
    ...new_recipients.map((recipient) => `This is the first message to ${recipient}.`),
    ...block("Arguments", args),
    ...block("Selected by", selection),
    ...(objects
      ? [
          `Objects (${objects.length}):`,
          ...objects.map(({ id, version }) => `  ${stringifyJson(id)}${versionOf(version)}`),
        ]
      : []),
    ...attributes.flatMap(({ type, id, attributes: facts }) =>
      block(`The ${type} ${stringifyJson(id)}`, facts),
    ),
    ...block("Expected", expected),
    ...(Object.keys(cost).length > 0 ? [`Cost: ${describeCost(cost)}`] : []),
    `An approval binds: ${binds.join(", ")}.`,
  ].map(makeVisible);
}
