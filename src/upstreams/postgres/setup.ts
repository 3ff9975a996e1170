/** What keeps a database from serving a set of rules, and the SQL that puts it right. Remit never runs that SQL. */
import pg from "pg";
import { type Confinement, confinedTables, filteredColumns, shapeOf } from "../../model/confinement.ts";
import { own } from "../../model/json.ts";
import { allowsTable } from "../../model/tables.ts";
import type { Access, Catalogue, Login, Relation } from "./catalogue.ts";
import {
  conditionsFor,
  digestOf,
  filterNameOf,
  inspectRole,
  type RuleRole,
  takesRowSecurity,
  withheldColumns,
} from "./rule-role.ts";

export type Need = Confinement & { tables?: string[] };

export interface Setup {
  faults: string[];
  /** Lines. They can be run again, and are given whether or not there are faults. */
  sql: string[];
}

const quote = pg.escapeIdentifier;
const nameOf = ({ schema, name }: Relation): string => `${quote(schema)}.${quote(name)}`;
const comment = (text: string): string => `-- ${text.replace(/[\r\n]/g, " ")}`;

export async function planSetup(needs: Need[], catalogue: Catalogue): Promise<Setup> {
  const login = await catalogue.login();
  const relations = await catalogue.relations();
  const isFit = login.faults.length === 0;
  const reader = isFit ? login.name : `remit_reader_${digestOf(login.database).slice(0, 8)}`;
  const faults = login.faults.map((fault) => `Its role cannot be used: ${fault}.`);
  const sql = isFit ? [] : readerSql(reader, login);

  for (const [need, patterns] of byShape(needs)) {
    const role =
      confinedTables(need).length > 0 ? await inspectRole(need, catalogue, login, relations) : undefined;
    const closed = new Set(role?.sideDoors.map(({ oid }) => oid));
    const granted = relations.filter(({ id, oid }) => allowsTable(patterns, id) && !closed.has(oid));
    const grantee = role?.name ?? reader;
    const unreadable = await findUnreadable(patterns, granted, catalogue, grantee);
    if (isFit) faults.push(...(role?.faults ?? []).map((fault) => `A rule is not enforced: ${fault}.`));
    if (isFit && !role?.faults.length)
      faults.push(...unreadable.map((table) => `A rule names ${table}, which ${grantee} cannot read.`));
    sql.push(
      ...(role ? roleSql(need, role, reader, login) : []),
      ...granted.flatMap((relation) => grantSql(need, relation, grantee)),
    );
  }
  return {
    faults,
    sql: ["BEGIN;", "SET LOCAL search_path = pg_catalog;", ...new Set(sql), "COMMIT;"],
  };
}

/** Rules that share a role, with all the tables that they name. */
function byShape(needs: Need[]): Iterable<[Need, string[]]> {
  const groups = new Map<string, [Need, string[]]>();
  for (const need of needs)
    groups.set(shapeOf(need), [need, [...(groups.get(shapeOf(need))?.[1] ?? []), ...(need.tables ?? [])]]);
  return groups.values();
}

async function findUnreadable(
  patterns: string[],
  granted: Relation[],
  catalogue: Catalogue,
  role: string,
): Promise<string[]> {
  const named = granted.filter(({ id }) => patterns.includes(id));
  const access = await catalogue.access(role, named);
  const readable = named.filter(({ oid }) => access.get(oid)?.columns.some(({ isReadable }) => isReadable));
  return [...new Set(patterns)].filter(
    (table) => !table.endsWith(".*") && !readable.some(({ id }) => id === table),
  );
}

function createRole(name: string, options: string, { taken }: Login): string {
  return `${taken.includes(name) ? "ALTER" : "CREATE"} ROLE ${quote(name)} ${options};`;
}

function readerSql(reader: string, login: Login): string[] {
  return [
    comment(`Give this login a password (in psql: \\password ${reader}), and put both in the server's URL.`),
    comment("Every role has what is granted to PUBLIC. If that includes writing or CREATE, revoke it too."),
    createRole(reader, "LOGIN", login),
    `GRANT CONNECT ON DATABASE ${quote(login.database)} TO ${quote(reader)};`,
  ];
}

function grantSql(need: Need, relation: Relation, role: string): string[] {
  const shown = own(need.columns, relation.id);
  if (shown?.length === 0) return [];
  const columns = shown ? ` (${shown.map(quote).join(", ")})` : "";
  return [
    `GRANT USAGE ON SCHEMA ${quote(relation.schema)} TO ${quote(role)};`,
    `GRANT SELECT${columns} ON ${nameOf(relation)} TO ${quote(role)};`,
  ];
}

function roleSql(need: Need, { name, tables, sideDoors }: RuleRole, reader: string, login: Login): string[] {
  // Through this role the login can switch to a rule's role, and does not inherit its grants or policies.
  const bridge = `remit_switch_${digestOf(reader)}`;
  const isPublic = ({ isPublic }: { isPublic: boolean }): boolean => isPublic;
  const open = [
    ...tables.filter((table) => withheldColumns(need, table).some(isPublic)),
    ...sideDoors.filter(({ columns }) => columns.some(isPublic)),
  ];
  return [
    createRole(bridge, "NOLOGIN NOINHERIT", login),
    `GRANT ${quote(bridge)} TO ${quote(reader)};`,
    comment(`${name} is for the rules that confine ${confinedTables(need).join(", ")}.`),
    createRole(name, "NOLOGIN", login),
    `GRANT ${quote(name)} TO ${quote(bridge)};`,
    ...[...tables, ...sideDoors].map((relation) => `REVOKE ALL ON ${nameOf(relation)} FROM ${quote(name)};`),
    ...open.flatMap((relation) => [
      comment(
        `Every role can read ${relation.id}, so the rule stays refused. Grant it to those who need it, then run:`,
      ),
      comment(`REVOKE SELECT ON ${nameOf(relation)} FROM PUBLIC;`),
    ]),
    ...tables.filter(takesRowSecurity).flatMap((table) => rowSecuritySql(need, table, name)),
  ];
}

function rowSecuritySql(need: Need, table: Relation & Access, role: string): string[] {
  const filtered = filteredColumns(need, table.id);
  if (filtered.length === 0) return [];
  const policy = (name: string, terms: string): string[] => [
    `DROP POLICY IF EXISTS ${quote(name)} ON ${nameOf(table)};`,
    `CREATE POLICY ${quote(name)} ON ${nameOf(table)} ${terms};`,
  ];
  const forRole = `FOR SELECT TO ${quote(role)} USING`;
  const policies = [
    ...policy(role, `${forRole} (true)`),
    ...table.columns
      .filter(({ name }) => filtered.includes(name))
      .flatMap((column) =>
        policy(
          `${role}_${filterNameOf(table.id, column.name)}`,
          `AS RESTRICTIVE ${forRole} ${conditionsFor(table.id, column)[0]}`,
        ),
      ),
  ];
  if (table.hasRowSecurity) return policies;
  const dormant = table.policies.find(
    ({ name, isRestrictive }) => isRestrictive && !name.startsWith("remit_"),
  );
  if (dormant)
    return [
      comment(
        `Row security on ${table.id} would bring its policy ${dormant.name} into force. Enable it yourself, or drop that.`,
      ),
    ];
  return [
    comment(`remit_others keeps all rows of ${table.id} open to the roles that use it now.`),
    ...policy("remit_others", "TO PUBLIC USING (true) WITH CHECK (true)"),
    `ALTER TABLE ${nameOf(table)} ENABLE ROW LEVEL SECURITY;`,
    ...policies,
  ];
}
