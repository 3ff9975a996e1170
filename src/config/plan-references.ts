/** Whether previews and approval rules, as they are written, can ever work. */
import { listOf, own, type Scalar } from "../model/json.ts";
import { type Path, type Report, suggest } from "./problems.ts";
import type { ApprovalSpec } from "./rule-schema.ts";
import type { ConfigSpec, ServerSpec, ToolSpec } from "./schema.ts";

/** The NAME of `$args.NAME`. */
export function callArgumentIn(value: Scalar): string | undefined {
  return typeof value === "string" && value.startsWith("$args.") ? value.slice("$args.".length) : undefined;
}

export function checkPreview(
  server: ServerSpec,
  { preview, filter, spend = [] }: ToolSpec,
  toolPath: Path,
  report: Report,
): void {
  const path = [...toolPath, "preview"];
  const priced = listOf(spend).some((amount) => amount.preview !== undefined);
  if (filter.length > 0 && !preview?.ids) {
    const fix =
      "Add `preview: { tool: A_READ_TOOL, ids: FIELD }`, which expands the filter to a list of ids.";
    report(
      [...toolPath, "filter"],
      "A tool that selects objects by a filter needs a preview of their ids.",
      fix,
    );
  }
  if (!preview) {
    if (priced)
      report(
        [...toolPath, "spend"],
        "The amount is to come from a preview, and there is none.",
        "Add `preview`.",
      );
    return;
  }
  const { tool, args, dry_run, ids, versions, fields, send } = preview;
  if ((tool === undefined) === (Object.keys(dry_run ?? {}).length === 0) || (args && dry_run)) {
    report(
      path,
      "A preview needs either `tool`, with its `args`, or `dry_run`.",
      "Write { tool: get_order } or { dry_run: { dry_run: true } }.",
    );
  } else if (tool !== undefined && own(server.tools, tool)?.effect !== "read") {
    const readers = Object.keys(server.tools).filter((name) => server.tools[name]?.effect === "read");
    report(
      [...path, "tool"],
      `"${tool}" is not a declared read tool of this server.`,
      suggest(tool, readers, "Declare it with `effect: read`."),
    );
  }
  if (!ids && !fields && !priced)
    report(
      path,
      "This preview binds nothing.",
      "Name the result's `ids`, or the `fields` that describe the effect.",
    );
  if ((versions || send.ids) && !ids)
    report(path, "`versions` and `send.ids` need `ids`.", "Name the result's field that holds the ids.");
  if (send.versions && !versions)
    report(path, "`send.versions` needs `versions`.", "Name the result's field that holds the versions.");
  for (const name of Object.values(send).filter((argument) => argument.includes("."))) {
    report(
      [...path, "send"],
      `${name} is not a top-level argument.`,
      "Ids and versions can be sent only in one of those.",
    );
  }
}

export function checkApprovers(
  { by, count = 1, not_requester }: Exclude<ApprovalSpec, string>,
  path: Path,
  report: Report,
): void {
  if (!by && (count > 1 || not_requester))
    report(path, "Without `by`, only the run's user can approve.", "Name the approvers' roles in `by`.");
}

/** The roles that some rule or label names as approvers. */
export function approvingRoles({ agents, labels }: ConfigSpec): string[] {
  const rules = Object.values(agents).flatMap(({ steps }) =>
    Object.values(steps).flatMap(({ allow }) => Object.values(allow)),
  );
  const approvals = [
    ...rules.flatMap(({ approval, flow, new_recipients }) => [approval, flow, new_recipients]),
    ...Object.values(labels).map(({ approval }) => approval),
    ...Object.values(agents).map(({ screen }) => screen.reviewer?.approval),
  ];
  return [...new Set(approvals.flatMap((approval) => (typeof approval === "object" && approval.by) || []))];
}
