/**
 * From names as they are written to all that PostgreSQL could take them for. Where it has a choice, by the
 * search path or by the types of arguments, every candidate counts.
 */
import type { Names } from "../../upstreams/postgres/names.ts";
import { DEFAULT_FUNCTIONS } from "./default-functions.ts";
import type { Mentions, Name } from "./mentions.ts";
import { notAllowed } from "./parser.ts";

export interface Reached {
  /** `schema.function` */
  name: string;
  /** Completes "The function …", where the statement does not simply call it. */
  how?: string;
}

/** Needs no catalogue, so a table that is created meanwhile cannot change the answer. */
export function tablesFor({ schema, name }: Name, searchPath: string[]): string[] {
  if (schema?.includes(".")) throw notAllowed("a schema's name cannot hold a dot.", "table");
  // pg_catalog is searched first, and the names of all its tables begin so.
  const schemas = schema !== undefined ? [schema] : name.startsWith("pg_") ? ["pg_catalog"] : searchPath;
  return schemas.map((candidate) => `${candidate}.${name}`);
}

/** A table's row type shows its columns, so whatever is not known as a type counts as a table. */
export function tablesAmongTypes({ types, fields }: Mentions, names: Names): Name[] {
  const kindOf = ({ schema, name }: Name): string | undefined =>
    names.types.get(schema === undefined ? name : `${schema}.${name}`);
  // `value.type` is a cast too.
  const lookup = [...types, ...Array.from(fields, (name) => ({ name }))].find(
    (type) => kindOf(type) === "lookup",
  );
  if (lookup)
    throw notAllowed(`the type ${lookup.name} is not allowed: it looks names up in the catalogue.`, "type");
  return types.filter((type) => kindOf(type) === undefined);
}

export function functionsReached(mentions: Mentions, names: Names, searchPath: string[]): Reached[] {
  const reached: Reached[] = [];
  const named = (name: string, takes?: (string | null)[]): string[] =>
    (names.functions.get(name) ?? [])
      .filter((known) => takes?.includes(known.takes) ?? true)
      // An extension's version of a default function, such as max for citext, is as harmless.
      .map(({ schema, isVouched }) => (isVouched && DEFAULT_FUNCTIONS.has(name) ? "pg_catalog" : schema))
      .map((schema) => `${schema}.${name}`);

  for (const { schema, name } of mentions.functions) {
    const candidates = schema === undefined ? named(name) : [`${schema}.${name}`];
    if (candidates.length === 0)
      candidates.push(`${DEFAULT_FUNCTIONS.has(name) ? "pg_catalog" : searchPath[0]}.${name}`);
    const how = candidates.some((other) => other !== candidates[0])
      ? `which ${name}() could mean`
      : undefined;
    for (const candidate of candidates) reached.push({ name: candidate, how });
  }
  const attribute = (field: string, takes: string[]): void => {
    for (const name of named(field, takes)) {
      // Nearly always a column, such as t.name, and harmless if not.
      if (!isDefault(name)) reached.push({ name, how: `which .${field} could call` });
    }
  };
  for (const field of mentions.fields) attribute(field, ["row", "value"]);
  for (const [qualifier, columns] of mentions.columns)
    if (qualifier) for (const column of columns) attribute(column, ["row"]);
  for (const { schema, name: operator } of names.operators.size > 0 ? mentions.operators : []) {
    for (const candidate of schema === undefined ? ["pg_catalog", ...searchPath] : [schema]) {
      for (const name of names.operators.get(`${candidate}.${operator}`) ?? [])
        if (!isDefault(name)) reached.push({ name, how: `which the operator ${operator} could call` });
    }
  }
  return reached;
}

/** A bare name in `allowed` stands for the functions of that name in pg_catalog and on the search path. */
export function allowsFunction(allowed: string[], searchPath: string[], name: string): boolean {
  return (
    isDefault(name) ||
    allowed.includes(name) ||
    ["pg_catalog", ...searchPath].some((schema) => allowed.some((bare) => name === `${schema}.${bare}`))
  );
}

function isDefault(name: string): boolean {
  return name.startsWith("pg_catalog.") && DEFAULT_FUNCTIONS.has(name.slice("pg_catalog.".length));
}
