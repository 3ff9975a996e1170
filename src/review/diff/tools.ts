/** What the file says about servers and tools. A rule means less if its tool's declaration says less. */
import { allLabels } from "../../config/label-references.ts";
import { aboutId, sameDefinition } from "../../config/lock.ts";
import { canonicalJson } from "../../model/json.ts";
import { findExcess } from "../../model/scope.ts";
import { listSome } from "../../model/text.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { ToolFlow } from "../../policy/labels.ts";
import type { Comparison } from "./changes.ts";

const EFFECTS = ["read", "write", "irreversible"];
const NO_FLOW: ToolFlow = { brings: [], accepts: [], acceptsIf: [], sanitises: [] };

export function compareServers(comparison: Comparison): void {
  const { before, after } = comparison;
  for (const name of Object.keys(before.config.spec.servers))
    if (!after.config.spec.servers[name]) comparison.note(false, ["servers"], `The server ${name} is gone.`);
  for (const [name, server] of Object.entries(after.config.spec.servers)) {
    const old = before.config.spec.servers[name];
    const path = ["servers", name];
    // Remit starts it, with its secrets, whether or not a rule allows any of its tools.
    if (!old) comparison.note(true, path, `There is a new server, ${name}.`);
    else
      comparison.rest(
        old,
        server,
        ["tools", "resources", "prompts", "asks", "labels", "accepts", "timeout", "prefix"],
        path,
      );
    if (old && !sameDefinition(before.pins.get(aboutId(name)), after.pins.get(aboutId(name))))
      comparison.unproven(path, `The pinned instructions of ${name} have changed.`);
  }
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

function compareDeclarations(comparison: Comparison, old: Tool, tool: Tool): void {
  const { id, spec } = tool;
  const path = pathOf(tool);
  if (old.effect !== tool.effect) {
    const message = `${id} was declared ${old.effect}, and is now declared ${tool.effect}.`;
    const isLower = EFFECTS.indexOf(tool.effect) < EFFECTS.indexOf(old.effect);
    if (isLower || !comparison.after.hasPolicies) comparison.note(isLower, path, message);
    else comparison.unproven(path, `${message} Policies can read that.`);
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
  const [charged, charges] = [old, tool].map(({ spend }) => spend.map(canonicalJson)) as [string[], string[]];
  comparison.sets(
    charged,
    charges,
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
  if (!sameDefinition(old.definition, tool.definition))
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
