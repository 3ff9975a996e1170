import { sha256 } from "../model/ids.ts";

export interface Nameable {
  id: string;
  server: string;
  name: string;
  prefix: boolean;
}

/**
 * The name under which clients see each tool: letters, digits, `_` and `-`, unique, and the same at every
 * start. A name that must be cut, or that would collide, ends in a hash of the tool's id.
 */
export function listedNames(tools: Nameable[], maxLength: number): Map<string, string> {
  const ownNames = tally(tools.filter((tool) => !tool.prefix).map((tool) => tool.name));
  const wanted = tools.map(({ server, name, prefix }) =>
    prefix || ownNames.get(name) !== 1 ? `${server}__${name}` : name,
  );
  const cleaned = wanted.map((name) => name.replace(/[^\w-]/gu, "_"));
  const [wantedCounts, cleanedCounts] = [tally(wanted), tally(cleaned)];
  return new Map(
    tools.map(({ id }, index) => {
      const name = cleaned[index] as string;
      const unique = (name === wanted[index] ? wantedCounts : cleanedCounts).get(name) === 1;
      return [
        id,
        unique && name.length <= maxLength
          ? name
          : `${name.slice(0, maxLength - 9)}_${sha256(id).slice(0, 8)}`,
      ];
    }),
  );
}

function tally(names: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}
