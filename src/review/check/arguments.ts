/** Which arguments a rule leaves to the model, and which look as if a meter or a check should know about them. */
import { isWithinName } from "../../model/dotted.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Allowance } from "../reach.ts";

/** A guess from names. It can only prompt a look. */
const SUSPECTS = [
  {
    key: "spend",
    what: "an amount",
    words: /(?:^|_)(?:amount|price|cost|total|fee|cents)(?:_|$)/,
    onReads: false,
  },
  {
    key: "recipients",
    what: "a recipient",
    words: /^(?:to|cc|bcc)$|(?:^|_)(?:recipients?|attendees|invitees|phone_numbers?)(?:_|$)/,
    onReads: false,
  },
  { key: "urls", what: "a URL", words: /(?:^|_)(?:urls?|endpoint|webhook)$/, onReads: true },
] as const;

function isSendable({ permit }: Allowance, name: string): boolean {
  return permit.only?.[""]?.includes(name) ?? true;
}

/** For a tool that writes, or whose rule constrains something. Undefined if the tool is not pinned. */
export function freeArguments(allowance: Allowance): string[] | undefined {
  const { tool, permit } = allowance;
  if (tool.kind !== "tool" || permit.preview_only || (tool.effect === "read" && !permit.args)) return [];
  const held = Object.entries(permit.args ?? {}).flatMap(([name, { conditions }]) =>
    conditions.length > 0 ? name : [],
  );
  const freeIn = (parent: string, names: string[]): string[] =>
    names.flatMap((key) => {
      const name = parent ? `${parent}.${key}` : key;
      if (held.includes(name) || permit.only?.[parent]?.includes(key) === false) return [];
      return held.some((other) => isWithinName(other, name))
        ? freeIn(name, tool.shape?.at(name)?.layers.at(-1)?.names ?? [])
        : name;
    });
  return tool.shape && freeIn("", tool.shape.names);
}

export interface Unmetered {
  argument: string;
  what: string;
  /** The tool's key that would declare it. */
  key: string;
}

export function unmeteredArguments(allowance: Allowance): Unmetered[] {
  const { tool, permit } = allowance;
  const names = permit.preview_only
    ? []
    : (tool.shape?.names ?? []).filter((name) => isSendable(allowance, name) && !isMetered(tool, name));
  return names.flatMap((argument) => {
    const snake = argument.replace(/(?<=[a-z])[A-Z]/g, "_$&").toLowerCase();
    const suspect = SUSPECTS.find(
      ({ words, onReads }) => (onReads || tool.effect !== "read") && words.test(snake),
    );
    const isPricedByPreview = suspect?.key === "spend" && tool.spend.some(({ preview }) => preview);
    return suspect && !isPricedByPreview ? { argument, what: suspect.what, key: suspect.key } : [];
  });
}

function isMetered(tool: Tool, name: string): boolean {
  return tool.metered.some((metered) => isWithinName(metered, name));
}
