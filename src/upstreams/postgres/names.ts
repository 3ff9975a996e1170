/** What the names in a statement can stand for in one database, from its catalogue. */
import { LRUCache } from "lru-cache";
import pg from "pg";
import { UpstreamFailure } from "../upstream.ts";
import type { Database } from "./database.ts";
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
  LEFT JOIN pg_class c ON c.oid = e.typrelid),
tables AS NOT MATERIALIZED (
  SELECT c.oid, nspname || '.' || relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE $2 AND c.oid >= 16384 AND relkind NOT IN ('i', 'I'))
SELECT 'functions', proname::text, json_agg(json_build_object('schema', schema, 'isVouched', vouched, 'takes', CASE
    WHEN pronargs = 0 OR pronargs - pronargdefaults > 1 OR a.oid = 'internal'::regtype THEN NULL
    WHEN a.typcategory = 'C' OR a.typname ~ '^(record|any(element|(compatible)?(nonarray)?))$' OR EXISTS (
      SELECT FROM pg_cast WHERE oid >= 16384 AND casttarget = a.oid AND castcontext = 'i'
        AND castsource IN (SELECT reltype FROM pg_class)) THEN 'row'
    ELSE 'value' END))
  FROM functions JOIN path USING (schema)
  LEFT JOIN pg_type a ON a.oid = CASE WHEN pronargs = 1 AND provariadic <> 0 THEN provariadic ELSE proargtypes[0] END
  GROUP BY proname
UNION ALL SELECT 'operators', nspname || '.' || oprname, json_agg(DISTINCT schema || '.' || proname)
  FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace JOIN functions f ON f.oid = oprcode
  WHERE o.oid >= 16384 AND NOT vouched GROUP BY 2
UNION ALL SELECT 'types', schema || '.' || name, to_json(kind) FROM types WHERE kind IS NOT NULL
UNION ALL SELECT 'types', name::text, to_json(kind)
  FROM (SELECT DISTINCT ON (name) name, kind FROM types JOIN path USING (schema) ORDER BY name, place) AS first
  WHERE kind IS NOT NULL
UNION ALL SELECT 'sources', v.name, json_agg(DISTINCT t.name)
  FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
  JOIN tables v ON v.oid = ev_class JOIN tables t ON refclassid = 'pg_class'::regclass AND t.oid = refobjid
  WHERE ev_type = '1' GROUP BY 2
UNION ALL SELECT 'relatives', a.name, json_agg(b.name)
  FROM pg_inherits, LATERAL (VALUES (inhrelid, inhparent), (inhparent, inhrelid)) AS pair (one, other)
  JOIN tables a ON a.oid = one JOIN tables b ON b.oid = other GROUP BY 2`;

const BOUNDS = {
  settings: { search_path: "pg_catalog,pg_temp", jit: "off" },
  rows: 1_000_000,
  bytes: 64 * 1024 * 1024,
  jsonDepth: 8,
};

/** Reads them again when they are a few seconds old. `sources` and `relatives` are left empty unless asked for. */
export function namesReader(
  database: Database,
  searchPath: string[],
): (withTables: boolean) => Promise<Names> {
  const cache = new LRUCache<number, Names>({
    max: 2,
    ttl: FRESH_MS,
    fetchMethod: (withTables) => readNames(database, searchPath, Boolean(withTables)),
  });
  return (withTables) => cache.forceFetch(Number(withTables));
}

async function readNames(database: Database, searchPath: string[], withTables: boolean): Promise<Names> {
  const values = [arrayText(["pg_catalog", ...searchPath]), String(withTables)];
  const { rows, truncated } = await database.read({ text: READ_NAMES, values }, BOUNDS).catch((error) => {
    if (!(error instanceof pg.DatabaseError)) throw error;
    throw new UpstreamFailure("unsent", "does not let Remit read its catalogue", error.message);
  });
  if (truncated) throw new UpstreamFailure("unsent", "has too large a catalogue to check names against");
  const part = <Value>(name: keyof Names): Map<string, Value> =>
    new Map(rows.filter(([of]) => of === name).map(([, key, value]) => [key as string, value as Value]));
  return {
    functions: part("functions"),
    operators: part("operators"),
    types: part("types"),
    sources: part("sources"),
    relatives: part("relatives"),
  };
}
