/** A rule that can never match, or a harm that no budget bounds, is an error at load. */

import type { Config } from "../config/load.ts";
import { callArgumentIn } from "../config/plan-references.ts";
import { type Path, type Report, suggest } from "../config/problems.ts";
import type { ConditionsSpec } from "../config/rule-schema.ts";
import { asObject, listOf } from "../model/json.ts";
import { Shape } from "../model/shape.ts";
import { allowsTable } from "../model/tables.ts";
import { aboutArgument, BindingError, conditionsOf, isReference } from "./bind-constraint.ts";
import { destinationQuantity } from "./budget.ts";
import { type Catalog, spendArguments, type Tool } from "./catalog.ts";
import { CONDITION_FIX, checkSatisfiable, checkType, type ScalarType } from "./fit.ts";
import { bindArgument, type Clause, clausePath } from "./rule.ts";
import type { Agent, Step } from "./workflow.ts";

export function reporting(path: Path, report: Report, check: () => void): void {
  try {
    check();
  } catch (error) {
    if (!(error instanceof BindingError)) throw error;
    report(path, error.message, error.fix);
  }
}

/** The shape of a named argument. Unknown, and so unchecked, while the tool is not pinned. */
export function argumentShape(tool: Tool, name: string): Shape | undefined {
  const shape = tool.shape?.at(name);
  if (shape || !tool.shape) return shape;
  throw new BindingError(
    `${tool.id} has no argument "${name}".`,
    suggest(name, namesBeside(tool.shape, name)),
  );
}

function namesBeside(root: Shape, name: string): string[] {
  const parent = name.slice(0, name.lastIndexOf(".") + 1);
  return (
    root.at(parent.slice(0, -1))?.layers.flatMap((layer) => layer.names.map((key) => parent + key)) ??
    root.names
  );
}

export function checkTool(tool: Tool, previewer: Tool, report: Report): void {
  const { paths, urls, recipients, filter } = tool.spec;
  const toolPath = ["servers", tool.server, "tools", tool.name];
  reporting([...toolPath, "preview"], report, () => checkPreview(tool, previewer));
  const spend = tool.spend.flatMap(spendArguments);
  for (const [key, names] of Object.entries({ paths, urls, recipients, spend, filter })) {
    for (const name of names) {
      reporting([...toolPath, key], report, () => {
        const shape = argumentShape(tool, name);
        if (shape && (key === "paths" || key === "urls")) {
          aboutArgument(tool, name, () =>
            checkType(shape, "string", `each of \`${key}\``, "Name another argument."),
          );
        }
      });
    }
  }
}

function checkPreview(tool: Tool, previewer: Tool): void {
  if (!tool.spec.preview) return;
  const { args, dry_run, send, ids, versions, fields = [] } = tool.spec.preview;
  const fromCall = Object.values(args ?? {}).flatMap((value) => callArgumentIn(value) ?? []);
  for (const name of [...Object.values(send), ...fromCall]) argumentShape(tool, name);
  for (const name of Object.keys({ ...args, ...dry_run })) argumentShape(previewer, name);
  const given = args ? Object.keys(args) : tool.shape?.names;
  const lacking = given && previewer.shape?.required.find((name) => !given.includes(name));
  if (lacking) {
    throw new BindingError(
      `${previewer.id} needs the argument "${lacking}".`,
      `Give it in the preview's \`args\`, as in { ${lacking}: $args.NAME }.`,
    );
  }
  for (const field of [ids, versions, ...fields, ...tool.spend.map(({ preview }) => preview)]) {
    if (field !== undefined) checkResultField(previewer, field);
  }
}

export function checkResultField(tool: Tool, field: string): void {
  const output = tool.definition?.outputSchema && new Shape(asObject(tool.definition.outputSchema));
  if (output && output.names.length > 0 && !output.at(field)) {
    throw new BindingError(
      `The result of ${tool.id} has no field "${field}".`,
      suggest(field, namesBeside(output, field)),
    );
  }
}

export function checkStep(config: Config, catalog: Catalog, agent: Agent, step: Step, report: Report): void {
  for (const { tool, clauses } of step.rules.values()) {
    for (const clause of clauses) checkClause(config, agent, step, tool, clause, report);
    const path = clausePath(step.path, clauses[0] as Clause);
    checkTables(config, step, tool, clauses, report);
    const executes = !clauses.some(({ spec }) => spec.preview);
    const previewer = catalog.previewerOf(tool);
    const lacking =
      findMissingLimit(agent, executes ? tool : { ...tool, effect: "read" }) ??
      (previewer === tool ? undefined : findMissingLimit(agent, previewer));
    if (lacking) {
      const where = agent.budget
        ? `budgets.${agent.budget.id}`
        : `a budget, and name it in agents.${agent.name}.budget`;
      report(
        path,
        `${tool.id} ${lacking.harm}, and no budget limits that.`,
        `Add \`${lacking.example}\` to ${where}.`,
      );
    }
  }
}

function checkTables(config: Config, step: Step, tool: Tool, clauses: Clause[], report: Report): void {
  const readsTables = config.spec.servers[tool.server]?.postgres !== undefined && tool.effect === "read";
  if (readsTables && !clauses.some(({ spec }) => spec.tables)) {
    report(
      clausePath(step.path, clauses[0] as Clause),
      `${tool.id} needs \`tables\`.`,
      "Name what it may read, as in `tables: [public.orders]`.",
    );
  }
  for (const clause of clauses) {
    const { pattern, spec } = clause;
    const path = clausePath(step.path, clause);
    for (const key of readsTables || pattern.endsWith("*") ? [] : (["tables", "scan"] as const)) {
      if (spec[key] !== undefined)
        report([...path, key], `\`${key}\` is for the tools that read a postgres server.`, "Remove it.");
    }
    if (spec.tables?.includes("pg_catalog.*")) {
      report(
        [...path, "tables"],
        "pg_catalog holds samples of every table, and the statements of other sessions.",
        "Name its tables one by one.",
      );
    }
  }
}

function checkClause(
  config: Config,
  agent: Agent,
  step: Step,
  tool: Tool,
  clause: Clause,
  report: Report,
): void {
  const { spec } = clause;
  const path = clausePath(step.path, clause);
  for (const [name, written] of Object.entries(spec.args ?? {})) {
    reporting([...path, "args", name], report, () => {
      const shape = argumentShape(tool, name);
      aboutArgument(tool, name, () => checkOperands(agent, conditionsOf(written), shape));
      const constraint = bindArgument(tool, spec, name, {
        lookup: () => undefined,
        folder: config.folderOf(path),
      });
      aboutArgument(tool, name, () => checkSatisfiable(constraint, shape));
    });
  }
  for (const name of spec.free ?? []) reporting([...path, "free"], report, () => argumentShape(tool, name));

  for (const field of spec.fields ?? [])
    reporting([...path, "fields"], report, () => checkResultField(tool, field));
  checkConfinement(config, agent, tool, clause, path, report);
  const { plan, approval } = spec;
  for (const key of tool.kind === "tool" ? [] : (["fields", "rows", "preview", "plan"] as const)) {
    if (spec[key] !== undefined)
      report(
        [...path, key],
        `\`${key}\` is for tools, and this rule names ${tool.id}.`,
        "Give that a rule of its own.",
      );
  }
  if (spec.new_recipients && tool.spec.recipients.length === 0 && !clause.pattern.endsWith("*")) {
    report(
      [...path, "new_recipients"],
      `${tool.id} declares no \`recipients\`.`,
      "Name its recipient arguments there.",
    );
  }
  if (approval === "once" && tool.spec.filter.length > 0) {
    report(
      [...path, "approval"],
      `${tool.id} selects objects by a filter, so each call needs its own approval.`,
      "Use `confirm`.",
    );
  }
  if (plan) reporting([...path, "plan"], report, () => typeOfReference(agent, plan));
  if (plan && spec.preview)
    report(
      [...path, "plan"],
      "A rule either makes a plan or is bound to one.",
      "Put `plan` in a later step.",
    );
  if (typeof approval === "object" && approval.above !== undefined && tool.spend.length === 0) {
    report(
      [...path, "approval", "above"],
      `${tool.id} declares no \`spend\`, so no call is above an amount.`,
      "Declare its `spend`, or remove `above`.",
    );
  }
  if (spec.ttl !== undefined && spec.ttl > step.ttlMs) {
    report([...path, "ttl"], "A rule cannot outlast its step.", "Lower this ttl, or raise the step's.");
  }
}

/** set_config, and the built-in functions that run SQL given as text, which can call it. */
const CHANGES_SETTINGS = /^(?:pg_catalog\.)?(?:set_config|query_to_xml\w*|ts_stat|ts_rewrite)$/;

/** A misspelt table would leave the real one open. */
function checkConfinement(
  config: Config,
  agent: Agent,
  tool: Tool,
  { spec }: Clause,
  path: Path,
  report: Report,
): void {
  const escaping = config.spec.servers[tool.server]?.allow_functions?.find((name) =>
    CHANGES_SETTINGS.test(name),
  );
  for (const key of ["columns", "where"] as const) {
    if (spec[key] && escaping)
      report(
        [...path, key],
        `With ${escaping}, a query could lift \`${key}\`.`,
        "Remove that from the server's allow_functions.",
      );
    for (const table of Object.keys(spec[key] ?? {})) {
      if (config.spec.servers[tool.server]?.postgres === undefined)
        report(
          [...path, key],
          `\`${key}\` is for postgres servers, and this rule names ${tool.id}.`,
          "Remove it.",
        );
      else if (spec.tables && !allowsTable(spec.tables, table))
        report(
          [...path, key, table],
          `${table} is not among this rule's \`tables\`.`,
          suggest(table, spec.tables),
        );
    }
  }
  for (const [table, filter] of Object.entries(spec.where ?? {})) {
    if (Object.keys(filter).length === 0)
      report(
        [...path, "where", table],
        "This filter names no column.",
        "Write, for example, { tenant: $user.tenant }.",
      );
    for (const [column, equals] of Object.entries(filter))
      reporting([...path, "where", table, column], report, () => checkOperands(agent, { equals }, undefined));
  }
}

/** What binding cannot see at load, when no input has a value yet. */
function checkOperands(agent: Agent, spec: ConditionsSpec, shape: Shape | undefined): void {
  const { equals, min, max, under, host, domain, within } = spec;
  for (const [key, operands] of Object.entries({
    equals,
    min,
    max,
    under,
    host,
    domain,
    from: within?.from,
    to: within?.to,
  })) {
    for (const operand of listOf(operands ?? [])) {
      if (/\$\{\w+\}/.test(String(operand)))
        throw new BindingError(
          "${NAME} is filled in only under `servers`",
          "Write the value itself, or use $input.NAME.",
        );
      if (!isReference(operand)) continue;
      const type = typeOfReference(agent, operand);
      const needed = key === "equals" ? type : key === "min" || key === "max" ? "number" : "string";
      const fix = `Declare the input with the right type in agents.${agent.name}.inputs, or use another.`;
      if (type && type !== needed)
        throw new BindingError(`\`${key}\` takes a ${needed}, but ${operand} is a ${type}`, fix);
      if (shape && needed)
        checkType(
          shape,
          needed,
          key === "equals" ? operand : `what \`${key}\` takes`,
          key === "equals" ? fix : CONDITION_FIX,
        );
    }
  }
}

function typeOfReference(agent: Agent, reference: string): ScalarType | undefined {
  if (reference === "$user.id" || reference === "$user.tenant") return "string";
  if (agent.findable.includes(reference)) return undefined;
  const name = reference.replace(/^\$input\./, "");
  if (!agent.inputs.has(name)) {
    const known = [
      "$user.id",
      "$user.tenant",
      ...agent.findable,
      ...[...agent.inputs.keys()].map((input) => `$input.${input}`),
    ];
    const fix = suggest(
      reference,
      known,
      `Add it to the agent's \`inputs\`, or write $${reference} for the text itself.`,
    );
    throw new BindingError(`${reference} is not an input of ${agent.name}`, fix);
  }
  const [type] = listOf(agent.inputs.get(name));
  return type === "integer" ? "number" : type;
}

function findMissingLimit({ budget }: Agent, tool: Tool): { harm: string; example: string } | undefined {
  const bounded = (quantity: string): boolean => Boolean(budget?.limits.get(quantity)?.length);
  if (
    tool.effect !== "read" &&
    !bounded("writes") &&
    !(tool.effect === "irreversible" && bounded("irreversible"))
  ) {
    return { harm: "writes", example: "writes: { run: 10 }" };
  }
  if (tool.spec.recipients.length > 0 && !bounded("messages"))
    return { harm: "sends messages", example: "messages: { run: 5 }" };
  const spend = tool.spend.find(
    ({ currency }) => !(currency ? bounded(`spend.${currency}`) : budget?.bounds("spend.")),
  );
  if (spend)
    return {
      harm: `spends ${spend.currency ?? "money"}`,
      example: `spend: { ${spend.currency ?? "USD"}: { run: 100 } }`,
    };
  if (tool.endpoint && !budget?.covering(destinationQuantity(tool.endpoint))) {
    return {
      harm: `calls ${tool.endpoint.host}`,
      example: `destinations: { "${tool.endpoint.host}": { minute: 60 } }`,
    };
  }
  if (tool.spec.urls.length > 0 && !budget?.hostPatterns.length) {
    return { harm: "takes a URL", example: "destinations: { example.com: { minute: 60 } }" };
  }
  return undefined;
}
