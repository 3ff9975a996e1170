import type { Permit } from "../../model/scope.ts";
import { allowsTable } from "../../model/tables.ts";
import { listSome, shorten } from "../../model/text.ts";
import type { Name } from "./mentions.ts";
import { notAllowed } from "./parser.ts";
import { tablesFor } from "./resolve.ts";

/** Each table that a name could mean must be allowed. */
export function checkTables(
  { tables = [] }: Permit,
  mentioned: Name[],
  searchPath: string[],
  preface = "",
): void {
  for (const mention of mentioned) {
    const candidates = tablesFor(mention, searchPath);
    const barred = candidates.find((table) => !allowsTable(tables, table));
    if (barred === undefined) continue;
    const granted = tables.length > 0 ? listSome(tables) : "no table";
    const advice = candidates.length > 1 ? "Write the schema before the name. " : "";
    throw notAllowed(
      `${preface}the table ${shorten(barred, 128)} is not allowed. ${advice}This step may read ${granted}.`,
      "table",
    );
  }
}
