/** What the file says about tools. A rule means less if its tool's declaration says less. */
import { allLabels } from "../../config/label-references.ts";
import { sameDefinition } from "../../config/lock.ts";
import { canonicalJson } from "../../model/json.ts";
import { findExcess } from "../../model/scope.ts";
import { listSome } from "../../model/text.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { ToolFlow } from "../../policy/labels.ts";
import type { Comparison } from "./changes.ts";

const EFFECTS = ["read", "write", "irreversible"];
const NO_FLOW: ToolFlow = { brings: [], accepts: [], acceptsIf: [], sanitises: [] };

export function compareTools(comparison: Comparison): void {
  const { before, after } = comparison;
  const labels = allLabels(after.config.spec);
  // A label that is new stopped nothing before, and one that is gone is reported where it was carried.
  const lasting = new Set([...allLabels(before.config.spec)].filter((label) => labels.has(label)));
  for (const [id, tool] of after.catalog.tools) {
    const old = before.catalog.tools.get(id);
    if (!old) continue;
    compareDeclarations(comparison, old, tool);
    compareFlows(comparison, tool, lasting);
  }
  for (const [label, { approval }] of Object.entries(after.config.spec.labels)) {
    if (
      approval === undefined ||
      approval === "none" ||
      !lasting.has(label) ||
      canonicalJson(approval) === canonicalJson(before.config.spec.labels[label]?.approval)
    )
      continue;
    comparison.note(true, ["labels", label], `A person can now let "${label}" through, or on other terms.`);
  }
}

function pathOf({ server, name }: Tool): string[] {
  return ["servers", server, "tools", name];
}

/** Equal charges add up, so each repeat is told apart. */
function chargesOf({ spend }: Tool): string[] {
  return spend
    .map(canonicalJson)
    .map(
      (charge, index, all) =>
        charge + " again".repeat(all.slice(0, index).filter((other) => other === charge).length),
    );
}

function compareDeclarations(comparison: Comparison, old: Tool, tool: Tool): void {
  const { id, spec } = tool;
  const path = pathOf(tool);
  if (old.effect !== tool.effect) {
    const message = `${id} was declared ${old.effect}, and is now declared ${tool.effect}.`;
    const isLower = EFFECTS.indexOf(tool.effect) < EFFECTS.indexOf(old.effect);
    const { reads, writes } = comparison.after.config.spec.servers[tool.server] ?? {};
    if (isLower) comparison.note(true, path, message);
    else if (old.effect === "read" && (reads ?? writes))
      comparison.note(true, path, `${message} It now gets the credentials for writes.`);
    else if (comparison.after.hasPolicies) comparison.unproven(path, `${message} Policies can read that.`);
    else comparison.note(false, path, message);
  }
  const checks: [Iterable<string>, Iterable<string>, string][] = [
    [old.paths, tool.paths, "checked as a path"],
    [old.spec.urls, spec.urls, "checked against the destinations"],
    [old.spec.recipients, spec.recipients, "counted as recipients"],
  ];
  for (const [earlier, later, what] of checks) {
    comparison.sets(
      earlier,
      later,
      path,
      (names, gained) => `${listSome(names)} of ${id} is ${gained ? "now" : "no longer"} ${what}.`,
      true,
    );
  }
  comparison.sets(
    chargesOf(old),
    chargesOf(tool),
    path,
    (spends, gained) => `${id} is ${gained ? "now" : "no longer"} charged as ${spends.join(", ")}.`,
    true,
  );
  if (old.spec.open_world !== spec.open_world)
    comparison.note(
      !spec.open_world,
      path,
      `${id} is ${spec.open_world ? "now" : "no longer"} declared to reach outside parties.`,
    );
  // The definitions that Remit makes itself follow from the rest of the file.
  if (!sameDefinition(comparison.before.pins.get(id), comparison.after.pins.get(id)))
    comparison.unproven(path, `The pinned definition of ${id} has changed.`);
  comparison.rest(
    old.spec,
    spec,
    ["effect", "paths", "urls", "recipients", "spend", "open_world", "labels", "accepts", "sanitises"],
    path,
  );
}

function compareFlows(comparison: Comparison, tool: Tool, lasting: Set<string>): void {
  const { id } = tool;
  const path = pathOf(tool);
  const [old = NO_FLOW, flow = NO_FLOW] = [comparison.before.flows.get(id), comparison.after.flows.get(id)];
  const quoted = (labels: string[]): string => listSome(labels.map((label) => `"${label}"`));
  const carried = ({ brings }: ToolFlow, other: ToolFlow): string[] =>
    brings.flatMap(({ label, fields }) => {
      // A label on all of a result includes the same label on some of its fields.
      const parts =
        fields ?? other.brings.flatMap((entry) => (entry.label === label ? (entry.fields ?? []) : []));
      return [...(fields ? [] : [`"${label}"`]), ...parts.map((field) => `"${label}" on ${field}`)];
    });
  comparison.sets(
    carried(old, flow),
    carried(flow, old),
    path,
    (labels, gained) => `Results of ${id} ${gained ? "now" : "no longer"} carry ${listSome(labels)}.`,
    true,
  );
  const inBoth = (label: string): boolean => lasting.has(label);
  comparison.sets(
    old.accepts.filter(inBoth),
    flow.accepts.filter(inBoth),
    path,
    (labels, gained) => `${id} ${gained ? "now" : "no longer"} accepts ${quoted(labels)}.`,
  );
  comparison.sets(
    old.sanitises.filter(inBoth),
    flow.sanitises.filter(inBoth),
    path,
    (labels, gained) =>
      `The output of ${id} ${gained ? "now" : "no longer"} counts as free of ${quoted(labels)}.`,
  );
  for (const [wide, narrow, widens] of [
    [old, flow, true],
    [flow, old, false],
  ] as const) {
    const beyond = narrow.acceptsIf.filter(
      ({ label, permit }) =>
        inBoth(label) &&
        !wide.accepts.includes(label) &&
        !wide.acceptsIf.some((other) => other.label === label && !findExcess(other.permit, permit)),
    );
    if (beyond.length > 0)
      comparison.note(
        widens,
        path,
        `${id} accepts ${quoted(beyond.map(({ label }) => label))} for ${widens ? "further" : "fewer"} arguments.`,
      );
  }
}
