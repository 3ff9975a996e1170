/** What Remit reads from PostgreSQL's catalogue. It judges none of it. */
import pg from "pg";
import { UpstreamFailure } from "../upstream.ts";
import type { Database } from "./database.ts";
import { arrayText } from "./values.ts";

export interface Login {
  name: string;
  database: string;
  /** The roles that it can switch to, itself included. */
  reaches: string[];
  /** Every role whose name Remit might have chosen. */
  taken: string[];
  /** Why it is not fit for use. Each is a clause, such as "app can write to public.orders". */
  faults: string[];
}

export interface Relation {
  oid: string;
  schema: string;
  name: string;
  /** `schema.table` */
  id: string;
  /** As `pg_class.relkind`. */
  kind: string;
  /** Negative until it has been analysed. */
  rows: number;
  hasRowSecurity: boolean;
  /** A view that reads with its caller's rights. */
  isInvoker: boolean;
  /** A view that gets data from a function, with rights that are not its caller's. */
  isOpaque: boolean;
  parents: string[];
  /** What a view reads. */
  sources: string[];
}

export interface Column {
  name: string;
  /** As PostgreSQL writes it in an expression. */
  quoted: string;
  /** The type in which a filter compares it. */
  type: string;
  isReadable: boolean;
  isPublic: boolean;
}

export interface RowPolicy {
  name: string;
  isRestrictive: boolean;
  /** Whether it names the role, and holds for SELECT. */
  applies: boolean;
  condition: string | null;
}

/** One role's rights on a relation. */
export interface Access {
  oid: string;
  columns: Column[];
  policies: RowPolicy[];
}

const USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'";

/** A statement can switch to any role that the login is a member of, so each of them counts. */
const LOGIN = `
  WITH reached AS (SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')),
  judged AS (SELECT * FROM reached WHERE rolname = session_user OR current_setting('is_superuser') = 'off'),
  plain AS (SELECT * FROM judged WHERE NOT rolsuper),
  faults AS (
    SELECT rolname, fault FROM judged, LATERAL (VALUES
      (rolsuper, 'is a superuser'),
      (rolbypassrls AND NOT rolsuper, 'bypasses row security'),
      (rolcreaterole AND NOT rolsuper, 'can create roles'),
      (rolcreatedb AND NOT rolsuper, 'can create databases'),
      (rolreplication AND NOT rolsuper, 'can replicate'),
      (rolname ~ '^pg_.*_server_', 'reaches the files or programs of the server'),
      (rolname = 'pg_signal_backend', 'can end other sessions')) AS attributes (holds, fault) WHERE holds
    UNION ALL
    SELECT rolname, format('%s %s.%s', CASE c.relowner WHEN r.oid THEN 'owns' ELSE 'can write to' END, nspname, relname)
    FROM plain r, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE ${USER_SCHEMA} AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND (c.relowner = r.oid OR CASE c.relkind
      WHEN 'S' THEN has_sequence_privilege(r.oid, c.oid, 'USAGE, UPDATE')
      ELSE has_table_privilege(r.oid, c.oid, 'DELETE, TRUNCATE, TRIGGER')
        OR has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE') END)
    UNION ALL
    SELECT rolname, 'can create objects in the schema ' || nspname FROM plain r, pg_namespace n
    WHERE ${USER_SCHEMA} AND has_schema_privilege(r.oid, n.oid, 'CREATE')
    UNION ALL
    SELECT rolname, 'can create schemas' FROM plain r WHERE has_database_privilege(r.oid, current_database(), 'CREATE'))
  SELECT session_user AS name, current_database() AS database,
    ARRAY(SELECT rolname FROM reached) AS reaches,
    ARRAY(SELECT rolname FROM pg_roles WHERE rolname ~ '^remit_') AS taken,
    ARRAY(SELECT CASE rolname WHEN session_user THEN format('%s %s', rolname, fault)
      ELSE format('%s can switch to %s, which %s', session_user, rolname, fault) END FROM faults LIMIT 5) AS faults`;

const RELATIONS = `
  WITH uses AS (
    SELECT DISTINCT ev_class, refclassid, refobjid FROM pg_rewrite w
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = w.oid WHERE ev_type = '1'),
  sources AS (
    SELECT ev_class AS oid, array_agg(refobjid::text) AS oids FROM uses
    WHERE refclassid = 'pg_class'::regclass AND refobjid <> ev_class GROUP BY 1),
  calls AS (
    SELECT ev_class AS oid, bool_or(prosecdef) AS definer FROM uses
    JOIN pg_proc p ON refclassid = 'pg_proc'::regclass AND p.oid = refobjid GROUP BY 1)
  SELECT c.oid::text, nspname AS schema, relname AS name, nspname || '.' || relname AS id, relkind AS kind,
    reltuples AS rows, relrowsecurity AS "hasRowSecurity",
    EXISTS (SELECT FROM pg_options_to_table(reloptions)
      WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END) AS "isInvoker",
    coalesce(calls.definer OR relkind = 'm' AND calls.oid IS NOT NULL, false) AS "isOpaque",
    ARRAY(SELECT inhparent::text FROM pg_inherits WHERE inhrelid = c.oid) AS parents,
    coalesce(sources.oids, '{}') AS sources
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN sources ON sources.oid = c.oid LEFT JOIN calls ON calls.oid = c.oid
  WHERE ${USER_SCHEMA} AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY id`;

const ACCESS = `
  SELECT c.oid::text,
    ARRAY(SELECT json_build_object('name', attname, 'quoted', quote_ident(attname),
        'type', CASE WHEN t.typcategory = 'S' AND base <> 'bpchar'::regtype THEN 'text' ELSE format_type(base, -1) END,
        'isReadable', coalesce(has_column_privilege(r.oid, c.oid, attnum, 'SELECT'), false),
        'isPublic', has_column_privilege('public', c.oid, attnum, 'SELECT'))
      FROM pg_attribute JOIN pg_type t ON t.oid = atttypid, coalesce(nullif(typbasetype, 0), t.oid) AS base
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns,
    ARRAY(SELECT json_build_object('name', polname, 'isRestrictive', NOT polpermissive,
        'applies', coalesce(r.oid = ANY (polroles) AND polcmd IN ('r', '*'), false),
        'condition', pg_get_expr(polqual, polrelid))
      FROM pg_policy WHERE polrelid = c.oid) AS policies
  FROM pg_class c LEFT JOIN pg_roles r ON rolname = $1 WHERE c.oid = ANY ($2::oid[])`;

/** On this path, no object of the database's own can stand in for one of PostgreSQL's. */
const BOUNDS = {
  settings: { search_path: "pg_catalog, pg_temp" },
  rows: Infinity,
  bytes: Infinity,
  jsonDepth: 8,
};

export class Catalogue {
  constructor(private readonly database: Database) {}

  async login(): Promise<Login> {
    return (await this.read<Login>(LOGIN))[0] as Login;
  }

  relations(): Promise<Relation[]> {
    return this.read(RELATIONS);
  }

  /** By the relation's oid. A role that does not exist can read nothing. */
  async access(role: string, relations: Relation[]): Promise<Map<string, Access>> {
    const found = await this.read<Access>(ACCESS, role, arrayText(relations.map(({ oid }) => oid)));
    return new Map(found.map((access) => [access.oid, access]));
  }

  async read<Row>(text: string, ...values: string[]): Promise<Row[]> {
    const { columns, rows } = await this.database.read({ text, values }, BOUNDS).catch((error) => {
      if (error instanceof UpstreamFailure) throw new UpstreamFailure("unsent", error.message, error.detail);
      throw error instanceof pg.DatabaseError
        ? new UpstreamFailure("unsent", "does not let its catalogue be read", error.message)
        : error;
    });
    return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])) as Row);
  }
}
