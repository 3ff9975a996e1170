/** Dotted names, such as `items.price`, which reach into objects and through arrays. */
import { isObject, type Json, own } from "./json.ts";

/**
 * Copies `value` with `change` applied to each leaf that `name` reaches. A place where nothing is found
 * (no key, null or an empty array) is reported as `undefined`, and stays as it is.
 */
export function mapAt(value: Json, name: string, change: (leaf: Json | undefined) => Json | undefined): Json {
  if (value === null || (Array.isArray(value) && value.length === 0)) {
    change(undefined);
    return value;
  }
  if (Array.isArray(value)) {
    const items = value.map((item) => (item === null ? (change(null) ?? null) : mapAt(item, name, change)));
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (name === "") return change(value) ?? value;
  if (!isObject(value)) {
    // A scalar where an object belongs might hold the member in some other spelling, so it passes no test.
    change(null);
    return value;
  }
  let copy = value;
  let found = false;
  // A key may itself contain dots, so every way to split the name counts.
  for (let dot = name.indexOf("."); ; dot = name.indexOf(".", dot + 1)) {
    const key = dot === -1 ? name : name.slice(0, dot);
    const member = own(value, key);
    if (member !== undefined) {
      found = true;
      const changed = mapAt(member, dot === -1 ? "" : name.slice(dot + 1), change);
      if (changed !== member) copy = { ...copy, [key]: changed };
    }
    if (dot === -1) break;
  }
  if (!found) change(undefined);
  return copy;
}

/** Every leaf that `name` reaches, with `undefined` for each place where it is missing. */
export function leavesAt(value: Json, name: string): (Json | undefined)[] {
  const leaves: (Json | undefined)[] = [];
  mapAt(value, name, (leaf) => {
    leaves.push(leaf);
    return leaf;
  });
  return leaves;
}

export function presentAt(value: Json, name: string): Json[] {
  return leavesAt(value, name).filter((leaf) => leaf !== undefined);
}

export function isWithinName(name: string, ancestor: string): boolean {
  return name === ancestor || name.startsWith(`${ancestor}.`);
}

export function joinName(parent: string, key: string): string {
  return parent === "" ? key : `${parent}.${key}`;
}
