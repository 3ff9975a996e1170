/** Which arguments a rule leaves to the model, and which look as if a meter or a check should know about them. */
import { isWithinName, joinName } from "../../model/dotted.ts";
import { own } from "../../model/json.ts";
import type { Shape } from "../../model/shape.ts";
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

/** Schemas can refer to themselves. */
const DEEPEST_SUSPECT = 3;

/** No schema names this key, so one that takes it takes any. */
const STRANGE_KEY = "\0";

function isSendable({ permit }: Allowance, parent: string, key: string): boolean {
  return own(permit.only, parent)?.includes(key) ?? true;
}

/** For a tool that writes, or whose rule constrains something. Undefined if the tool is not pinned. */
export function freeArguments(allowance: Allowance): string[] | undefined {
  const { tool, permit } = allowance;
  if (tool.kind !== "tool" || permit.preview_only || (tool.effect === "read" && !permit.args)) return [];
  const held = Object.entries(permit.args ?? {}).flatMap(([name, { conditions }]) =>
    conditions.length > 0 ? name : [],
  );
  const freeIn = (parent: string, shape: Shape | undefined): string[] => {
    const others = shape?.member(STRANGE_KEY) ? (own(permit.only, parent) ?? ["*"]) : [];
    return [...new Set([...(shape?.names ?? []), ...others])].flatMap((key) => {
      const name = joinName(parent, key);
      if (held.includes(name) || !isSendable(allowance, parent, key)) return [];
      return held.some((other) => isWithinName(other, name))
        ? freeIn(name, shape?.member(key)?.layers.at(-1))
        : name;
    });
  };
  return tool.shape && freeIn("", tool.shape);
}

export interface Unmetered {
  argument: string;
  what: string;
  /** The tool's key that would declare it. */
  key: string;
}

export function unmeteredArguments(allowance: Allowance): Unmetered[] {
  const { tool, permit } = allowance;
  const within = (parent: string, shape: Shape | undefined, depth: number): Unmetered[] =>
    (shape?.names ?? []).flatMap((name) => {
      const argument = joinName(parent, name);
      if (!isSendable(allowance, parent, name) || tool.metered.includes(argument)) return [];
      const suspect = isMetered(tool, argument) ? undefined : suspectIn(tool, name);
      if (suspect) return { argument, what: suspect.what, key: suspect.key };
      return depth < DEEPEST_SUSPECT ? within(argument, shape?.member(name)?.layers.at(-1), depth + 1) : [];
    });
  return permit.preview_only ? [] : within("", tool.shape, 1);
}

function suspectIn(tool: Tool, name: string): (typeof SUSPECTS)[number] | undefined {
  const snake = name.replace(/(?<=[a-z])[A-Z]/g, "_$&").toLowerCase();
  const suspect = SUSPECTS.find(
    ({ words, onReads }) => (onReads || tool.effect !== "read") && words.test(snake),
  );
  const isPricedByPreview = suspect?.key === "spend" && tool.spend.some(({ preview }) => preview);
  return isPricedByPreview ? undefined : suspect;
}

function isMetered(tool: Tool, name: string): boolean {
  return tool.metered.some((metered) => isWithinName(metered, name));
}
