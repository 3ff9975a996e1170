/** What a `postgres` server may say. */
import { PROPOSE_CHANGE, SQL_TOOLS } from "../model/sql-tools.ts";
import { type Path, type Report, suggest } from "./problems.ts";
import type { ServerSpec } from "./schema.ts";

const OWN_KEYS = ["search_path", "allow_functions", "table_labels", "changes"] as const;
const FOREIGN_KEYS = [
  "args",
  "cwd",
  "env",
  "headers",
  "oauth",
  "reads",
  "writes",
  "isolation",
  "resources",
  "prompts",
  "asks",
] as const;

export function checkPostgres(server: ServerSpec, path: Path, report: Report): void {
  for (const key of server.postgres === undefined ? OWN_KEYS : FOREIGN_KEYS) {
    if (String(server[key] ?? "") !== "")
      report([...path, key], `\`${key}\` has no effect on this kind of server.`, "Remove it.");
  }
  if (server.postgres === undefined) return;
  for (const [name, { effect, preview }] of Object.entries(server.tools)) {
    const toolPath = [...path, "tools", name];
    // Remit's own calls are held to no step's `tables`.
    if (preview)
      report([...toolPath, "preview"], "The tools of a postgres server have no preview.", "Remove it.");
    if (!SQL_TOOLS.has(name))
      report(toolPath, `A postgres server has no tool "${name}".`, suggest(name, SQL_TOOLS.keys()));
    else if (name === PROPOSE_CHANGE) {
      if (effect === "read") report(toolPath, `${name} sends a request.`, "Write `effect: write`.");
      if (!server.changes)
        report(
          toolPath,
          `${name} has nowhere to send to.`,
          "Add `changes: { webhook, secret }` to the server.",
        );
    } else if (effect !== "read") report(toolPath, `${name} only reads.`, "Write `effect: read`.");
  }
}
