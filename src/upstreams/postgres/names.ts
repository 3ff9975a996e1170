/** What the names in a statement can stand for in one database, from its catalogue. */
import { LRUCache } from "lru-cache";
import type { Catalogue, Relation } from "./catalogue.ts";
import { arrayText } from "./values.ts";

export interface KnownFunction {
  schema: string;
  /** An extension installed it, and says that it changes nothing. */
  isVouched: boolean;
  /** What it can take as its only argument, if anything. `row` is for one that can take a table's row. */
  takes: "row" | "value" | null;
}

export interface Names {
  /** Those in pg_catalog and on the search path, by bare name. */
  functions: ReadonlyMap<string, KnownFunction[]>;
  /** By `schema.operator`: the functions behind operators that are neither built in nor vouched for. */
  operators: ReadonlyMap<string, string[]>;
  /** By `schema.type`, and by bare name for the first on the path. A `lookup` reads the catalogue, as regclass does. */
  types: ReadonlyMap<string, "plain" | "lookup">;
  /** By view: what it is defined over. */
  sources: ReadonlyMap<string, string[]>;
  /** By table: its parents and children, which share rows with it. */
  relatives: ReadonlyMap<string, string[]>;
}

type Links = Pick<Names, "sources" | "relatives">;

const FRESH_MS = 5000;

/** Objects below 16384 came with PostgreSQL. Each row is a part of `Names`, a key and its value. */
const READ_NAMES = `
WITH path AS (SELECT * FROM unnest($1::name[]) WITH ORDINALITY AS p (schema, place)),
functions AS NOT MATERIALIZED (
  SELECT f.*, nspname AS schema, f.oid >= 16384 AND provolatile <> 'v' AND NOT prosecdef AND EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'e') AS vouched
  FROM pg_proc f JOIN pg_namespace n ON n.oid = pronamespace),
types AS (
  SELECT nspname AS schema, t.typname AS name, CASE
    WHEN e.oid < 16384 AND (e.typname LIKE 'reg%' OR e.typname = 'aclitem') THEN 'lookup'
    WHEN e.typrelid = 0 OR c.relkind = 'c' THEN 'plain' END AS kind
  FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
  JOIN pg_type e ON e.oid = coalesce(nullif(t.typbasetype, 0), nullif(t.typelem, 0), t.oid)
  LEFT JOIN pg_class c ON c.oid = e.typrelid)
SELECT 'functions' AS part, proname::text AS key, json_agg(json_build_object('schema', schema, 'isVouched', vouched, 'takes', CASE
    WHEN pronargs = 0 OR pronargs - pronargdefaults > 1 OR a.oid = 'internal'::regtype THEN NULL
    WHEN a.typcategory = 'C' OR a.typname ~ '^(record|any(element|(compatible)?(nonarray)?))$' OR EXISTS (
      SELECT FROM pg_cast WHERE oid >= 16384 AND casttarget = a.oid AND castcontext = 'i'
        AND castsource IN (SELECT reltype FROM pg_class)) THEN 'row'
    ELSE 'value' END)) AS value
  FROM functions JOIN path USING (schema)
  LEFT JOIN pg_type a ON a.oid = CASE WHEN pronargs = 1 AND provariadic <> 0 THEN provariadic ELSE proargtypes[0] END
  GROUP BY proname
UNION ALL SELECT 'operators', nspname || '.' || oprname, json_agg(DISTINCT schema || '.' || proname)
  FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace JOIN functions f ON f.oid = oprcode
  WHERE o.oid >= 16384 AND NOT vouched GROUP BY 2
UNION ALL SELECT 'types', schema || '.' || name, to_json(kind) FROM types WHERE kind IS NOT NULL
UNION ALL SELECT 'types', name::text, to_json(kind)
  FROM (SELECT DISTINCT ON (name) name, kind FROM types JOIN path USING (schema) ORDER BY name, place) AS first
  WHERE kind IS NOT NULL`;

/** Reads them again when they are a few seconds old. `sources` and `relatives` are left empty unless asked for. */
export function namesReader(
  catalogue: Catalogue,
  searchPath: string[],
): (withTables: boolean) => Promise<Names> {
  const cache = new LRUCache<number, Names>({
    max: 2,
    ttl: FRESH_MS,
    fetchMethod: async (withTables) => ({
      ...(await readNames(catalogue, searchPath)),
      ...linksOf(withTables ? await catalogue.relations() : []),
    }),
  });
  return (withTables) => cache.forceFetch(Number(withTables));
}

async function readNames(catalogue: Catalogue, searchPath: string[]): Promise<Omit<Names, keyof Links>> {
  const rows = await catalogue.read<{ part: string; key: string; value: unknown }>(
    READ_NAMES,
    arrayText(["pg_catalog", ...searchPath]),
  );
  const mapOf = <Value>(name: keyof Names): Map<string, Value> =>
    new Map(rows.filter(({ part }) => part === name).map(({ key, value }) => [key, value as Value]));
  return { functions: mapOf("functions"), operators: mapOf("operators"), types: mapOf("types") };
}

function linksOf(relations: Relation[]): Links {
  const ids = new Map(relations.map(({ oid, id }) => [oid, id]));
  const idsOf = (oids: string[]): string[] => oids.flatMap((oid) => ids.get(oid) ?? []);
  const relatives = new Map(relations.map(({ id, parents }) => [id, idsOf(parents)]));
  for (const { id, parents } of relations)
    for (const parent of idsOf(parents)) relatives.get(parent)?.push(id);
  return { sources: new Map(relations.map(({ id, sources }) => [id, idsOf(sources)])), relatives };
}
