import { makeVisible, plural } from "../../model/text.ts";
import type { Change } from "./changes.ts";

/** A name from the file must not become a link, a mention or markup. An underscore inside a word is none of these. */
export function markdownText(text: string): string {
  return makeVisible(text)
    .replace(/[\\`*[\]<>|~&#!]|\$(?![a-z])|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&")
    .replace(/(?<![\p{L}\p{N}])@|:(?=\/\/)|www(?=\.)|#(?=\d)/giu, "$&&#8203;");
}

/** Plain enough for a terminal, and fit for a pull request's comment as it is. */
export function describeChanges(changes: Change[]): string[] {
  if (changes.length === 0) return ["Nothing widens or narrows."];
  return (["widens", "narrows"] as const).flatMap((direction) => {
    const lines = changes
      .filter((change) => change.direction === direction)
      .map(({ message, source }) => `- ${markdownText(`${message} (${source})`)}`);
    if (lines.length === 0) return direction === "widens" ? ["Nothing widens.", ""] : [];
    return [
      `### ${direction === "widens" ? "Widens" : "Narrows"}: ${plural(lines.length, "change")}`,
      "",
      ...lines,
      "",
    ];
  });
}
