/** Where servers are, as whom Remit calls them, and how far they reach. */
import { credentialKeys, sideKeys } from "../../config/credential-schema.ts";
import { aboutId, sameDefinition } from "../../config/lock.ts";
import type { ServerSpec } from "../../config/schema.ts";
import { listSome } from "../../model/text.ts";
import { type Comparison, differ } from "./changes.ts";

const CREDENTIALS = Object.keys({ ...credentialKeys, ...sideKeys }) as (keyof ServerSpec)[];

/** Lists in which each member allows something. */
const LISTS = [
  ["allow_functions", "let queries call"],
  ["redirects", "follow redirects to"],
  ["private_addresses", "reach the private addresses"],
] as const;

/** Compared here or with the tools, or without bearing on what is allowed. */
const JUDGED = [
  ...CREDENTIALS,
  ...LISTS.map(([key]) => key),
  ...[
    "tools",
    "resources",
    "prompts",
    "asks",
    "labels",
    "accepts",
    "table_labels",
    "fetch",
    "timeout",
    "prefix",
  ],
];

export function compareServers(comparison: Comparison): void {
  const [oldServers, servers] = [comparison.before, comparison.after].map(
    ({ config }) => new Map(Object.entries(config.spec.servers)),
  ) as [Map<string, ServerSpec>, Map<string, ServerSpec>];
  for (const name of oldServers.keys())
    if (!servers.has(name)) comparison.note(false, ["servers"], `The server ${name} is gone.`);
  for (const [name, server] of servers) {
    const old = oldServers.get(name);
    // Remit starts it, with its secrets, whether or not a rule allows any of its tools.
    if (!old) comparison.note(true, ["servers", name], `There is a new server, ${name}.`);
    else compareServer(comparison, name, old, server);
  }
}

function compareServer(comparison: Comparison, name: string, old: ServerSpec, server: ServerSpec): void {
  const { before, after } = comparison;
  const path = ["servers", name];
  comparison.rest(old, server, JUDGED, path);
  for (const key of CREDENTIALS.filter((key) => differ(old[key], server[key])))
    comparison.unproven([...path, key], `The credentials or settings of ${name} have changed, in ${key}.`);
  if (before.config.folderOf(path) !== after.config.folderOf(path))
    comparison.unproven(path, `The relative paths of ${name} start from another folder.`);
  if (!sameDefinition(before.pins.get(aboutId(name)), after.pins.get(aboutId(name))))
    comparison.unproven(path, `The pinned instructions of ${name} have changed.`);

  const can = (what: string) => (members: string[], gained: boolean) =>
    `${name} can ${gained ? "now" : "no longer"} ${what} ${listSome(members)}.`;
  for (const [key, what] of LISTS)
    comparison.sets(old[key] ?? [], server[key] ?? [], [...path, key], can(what));
  comparison.sets(
    old.fetch?.destinations ?? [],
    server.fetch?.destinations ?? [],
    [...path, "fetch"],
    can("fetch from"),
  );
  comparison.rest(old.fetch ?? {}, server.fetch ?? {}, ["destinations", "trusted"], [...path, "fetch"]);
  compareTableLabels(comparison, name, old.table_labels, server.table_labels);

  // Which tools a server's condition is for shows only in their pins.
  const isPinned = Object.keys(server.tools).every(
    (tool) => after.catalog.tools.get(`${name}.${tool}`)?.shape,
  );
  const isNewCondition = (entry: ServerSpec["accepts"][number]): boolean =>
    typeof entry !== "string" && old.accepts.every((other) => differ(other, entry));
  if (!isPinned && server.accepts.some(isNewCondition))
    comparison.unproven(
      [...path, "accepts"],
      `${name} accepts a label on other conditions, and is not pinned.`,
    );
}

function compareTableLabels(
  comparison: Comparison,
  server: string,
  old: Record<string, string[]> = {},
  now: Record<string, string[]> = {},
): void {
  const path = ["servers", server, "table_labels"];
  const carried = (labels: Record<string, string[]>): string[] =>
    Object.entries(labels).flatMap(([key, names]) => names.map((label) => `"${label}" on ${key}`));
  comparison.sets(
    carried(old),
    carried(now),
    path,
    (labels, gained) => `Queries of ${server} ${gained ? "now" : "no longer"} bring ${listSome(labels)}.`,
    true,
  );
  const tablesIn = (labels: object): string[] =>
    Object.keys(labels).map((key) => key.split(".", 2).join("."));
  const known = new Set(tablesIn(old));
  for (const table of known.size > 0 ? new Set(tablesIn(now)) : []) {
    if (!known.has(table) && !table.endsWith("*"))
      comparison.unproven(
        path,
        `${table} has labels of its own. If it is a view, they replace those of its tables.`,
      );
  }
}
