/** Objects must be ones that the tools can name, and no write may reach just any object. */
import type { Config } from "../config/load.ts";
import { LAYERS } from "../config/policy-schema.ts";
import type { Report } from "../config/problems.ts";
import { joinName } from "../model/dotted.ts";
import { own } from "../model/json.ts";
import { BindingError, conditionsOf } from "./bind-constraint.ts";
import type { Catalog, Tool } from "./catalog.ts";
import { argumentShape, checkResultField, reporting } from "./check-rules.ts";
import type { CedarLayer } from "./layers/cedar-layer.ts";
import { type Clause, clausePath, fieldsOfView } from "./rule.ts";
import type { Step } from "./workflow.ts";

export function checkObjectTypes({ spec }: Config, catalog: Catalog, report: Report): void {
  for (const [type, { lookup, attributes }] of Object.entries(spec.objects)) {
    const tool = lookup && catalog.tools.get(lookup.tool);
    if (!lookup || !tool) continue;
    reporting(["objects", type, "lookup"], report, () => {
      for (const name of Object.keys(lookup.args)) argumentShape(tool, name);
      const lacking = tool.shape?.required.find((name) => !Object.hasOwn(lookup.args, name));
      if (lacking)
        throw new BindingError(
          `${tool.id} needs the argument "${lacking}".`,
          "Give it in the look-up's `args`.",
        );
    });
    for (const [name, { field }] of Object.entries(attributes)) {
      if (field !== "$id")
        reporting(["objects", type, "attributes", name], report, () => checkResultField(tool, field));
    }
  }
  for (const tool of catalog.tools.values()) {
    const path = ["servers", tool.server, "tools", tool.name];
    const { objects, finds } = tool.spec;
    for (const name of Object.keys(objects))
      reporting([...path, "objects", name], report, () => argumentShape(tool, name));
    const field = finds?.id ? joinName(finds.in ?? "", finds.id) : finds?.in;
    if (field) reporting([...path, "finds"], report, () => checkResultField(tool, field));
  }
}

export function checkObjectRules({ spec }: Config, layers: CedarLayer[], step: Step, report: Report): void {
  const hasOutsidePoint = LAYERS.some((layer) =>
    spec.policies[layer].some((entry) => typeof entry !== "string"),
  );
  for (const { tool, clauses } of step.rules.values()) {
    for (const clause of clauses)
      reporting([...clausePath(step.path, clause), "view"], report, () =>
        fieldsOfView(tool, clause.spec.view),
      );
    if (tool.effect === "read" || hasOutsidePoint || clauses.some((clause) => clause.spec.preview)) continue;
    for (const [argument, { type }] of Object.entries(tool.spec.objects)) {
      if (isConstrained(tool, clauses, argument) || layers.some((layer) => layer.bounds(tool, type)))
        continue;
      const fix = `Bind ${argument} to $input.NAME or $found.${type}, or add a policy that looks at the resource.`;
      report(
        clausePath(step.path, clauses[0] as Clause),
        `${tool.id} could change any ${type}: nothing bounds ${argument}.`,
        fix,
      );
    }
  }
}

function isConstrained(tool: Tool, clauses: Clause[], argument: string): boolean {
  const written = clauses.flatMap(({ spec }) =>
    own(spec.args, argument) === undefined ? [] : [conditionsOf(spec.args?.[argument] ?? [])],
  );
  if (written.some(({ optional: _optional, ...conditions }) => Object.keys(conditions).length > 0))
    return true;
  // An optional argument that a rule with `args` leaves unmentioned is refused.
  const isShutOut =
    written.length === 0 &&
    clauses.some(({ spec }) => spec.args) &&
    !clauses.some(({ spec }) => spec.free?.includes(argument));
  return isShutOut && !argument.includes(".") && !tool.shape?.required.includes(argument);
}
