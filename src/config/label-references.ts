import { type Path, type Report, suggest } from "./problems.ts";
import type { ConfigSpec, ServerSpec, ToolSpec } from "./schema.ts";

export function labelOf(entry: string | { label: string }): string {
  return typeof entry === "string" ? entry : entry.label;
}

/** Those of the server, and of any of its tools and tables. */
export function labelsOfServer({ labels, tools, table_labels = {} }: ServerSpec): string[] {
  return [
    ...labels,
    ...Object.values(table_labels).flat(),
    ...Object.values(tools).flatMap((tool) => tool.labels),
  ].map(labelOf);
}

export function allLabels(spec: ConfigSpec): Set<string> {
  return new Set(Object.values(spec.servers).flatMap(labelsOfServer));
}

/** A label that nothing carries is a slip of the pen, in one place or the other. */
export function checkLabels(spec: ConfigSpec, report: Report): void {
  const carried = allLabels(spec);
  const need = (label: string, path: Path): void => {
    if (!carried.has(label))
      report(
        path,
        `Nothing carries the label "${label}".`,
        suggest(label, carried, "Add it to a server's or a tool's `labels`."),
      );
  };
  const needAll = (
    { accepts, sanitises = [] }: Pick<ToolSpec, "accepts"> & Partial<ToolSpec>,
    path: Path,
  ): void => {
    for (const entry of accepts) need(labelOf(entry), [...path, "accepts"]);
    for (const label of sanitises) need(label, [...path, "sanitises"]);
  };
  for (const label of Object.keys(spec.labels)) need(label, ["labels", label]);
  for (const [name, server] of Object.entries(spec.servers)) {
    needAll(server, ["servers", name]);
    for (const [tool, toolSpec] of Object.entries(server.tools))
      needAll(toolSpec, ["servers", name, "tools", tool]);
  }
}
