/** The objects that a result lists: which of them the caller may see, and the result without the others. */
import type { ToolSpec } from "../../config/schema.ts";
import { presentAt } from "../../model/dotted.ts";
import { isObject, type Json } from "../../model/json.ts";
import { idIn } from "./look-up.ts";

type Finds = NonNullable<ToolSpec["finds"]>;

function idOf(finds: Finds, item: Json): string | undefined {
  const [id, ...others] = finds.id === undefined ? [item] : presentAt(item, finds.id);
  return others.length === 0 ? idIn(id) : undefined;
}

/** By id, in the result's order, each place where an object is listed. */
export function candidatesIn(finds: Finds, parts: Json[]): Map<string, Json[]> {
  const candidates = new Map<string, Json[]>();
  for (const item of parts.flatMap((part) => presentAt(part, finds.in ?? ""))) {
    const id = idOf(finds, item);
    if (id === undefined) continue;
    if (!candidates.has(id)) candidates.set(id, []);
    candidates.get(id)?.push(item);
  }
  return candidates;
}

/** A mask names fields of an object, or of the whole result. A bare id has none to lose. */
export function maskOfList({ in: list, id }: Finds, mask: string[]): string[] {
  if (id === undefined) return list === undefined ? [] : mask;
  return list === undefined ? mask : [...mask, ...mask.map((field) => `${list}.${field}`)];
}

/**
 * Keeps only the list, since a count or a summary beside it would tell of the hidden objects. What `beside` names is the
 * exception. Undefined if nothing can be shown.
 */
export function keepVisible(
  finds: Finds,
  visible: ReadonlySet<string>,
  value: Json,
  path = finds.in?.split(".") ?? [],
): Json | undefined {
  if (Array.isArray(value))
    return value.map((item) => keepVisible(finds, visible, item, path)).filter((item) => item !== undefined);
  const [key, ...rest] = path;
  if (key === undefined) return visible.has(idOf(finds, value) ?? "") ? value : undefined;
  const kept =
    isObject(value) && Object.hasOwn(value, key)
      ? keepVisible(finds, visible, value[key] ?? null, rest)
      : undefined;
  if (kept === undefined || !isObject(value)) return undefined;
  return {
    ...Object.fromEntries(Object.entries(value).filter(([name]) => finds.beside.includes(name))),
    [key]: kept,
  };
}
