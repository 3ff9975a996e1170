import type { HeldLabel } from "../../model/labels.ts";

export const READ_LABELS = "SELECT label, tool, decision FROM labels WHERE holder = ?";
/** The first call to bring a label stays its origin. */
export const ADD_LABEL = "INSERT INTO labels VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";

export function labelRow(holder: string, { label, tool, decision }: HeldLabel): string[] {
  return [holder, label, tool, decision];
}
