import { suggest } from "../config/problems.ts";
import type { ConfigSpec } from "../config/schema.ts";
import type { Naming } from "../gateway/stages/look-up.ts";
import { own } from "../model/json.ts";
import type { Attributes } from "../model/objects.ts";
import { readValue, splitPair } from "./inputs.ts";
import { usageError } from "./output.ts";

/** Reads `--attribute [TYPE.]NAME=VALUE`. Without a type it holds for each type that has the attribute. */
export function readAttributes({ objects }: ConfigSpec, pairs: string[]): (object: Naming) => Attributes {
  const known = Object.entries(objects).flatMap(([type, { attributes }]) =>
    Object.entries(attributes).map(([name, spec]) => ({ type, name, kind: spec.type })),
  );
  const given = new Map<string, Attributes>();
  for (const pair of pairs) {
    const [key, text] = splitPair("--attribute", pair);
    const meant = known.filter(({ type, name }) => key === name || key === `${type}.${name}`);
    if (meant.length === 0) {
      const names = known.flatMap(({ type, name }) => [name, `${type}.${name}`]);
      throw usageError(`No type of object has the attribute "${key}".`, suggest(key, new Set(names)));
    }
    for (const { type, name, kind } of meant) {
      const earlier = own(given.get(type), name);
      const read = kind === "strings" ? undefined : readValue(`attribute ${key}`, text, kind);
      const list = [...(Array.isArray(earlier) ? earlier : []), ...(text === "" ? [] : [text])];
      const value = kind === "integer" ? Number(text) : ((read as string | boolean | undefined) ?? list);
      given.set(type, { ...given.get(type), [name]: value });
    }
  }
  return ({ type }) => given.get(type) ?? {};
}
