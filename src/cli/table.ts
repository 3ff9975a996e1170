import { makeVisible } from "../model/text.ts";

/** Rows as lines with their columns lined up. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(makeVisible));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
