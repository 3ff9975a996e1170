/** The role under which the database enforces a rule's `columns` and `where`, and whether it is set up to. */
import pg from "pg";
import { type Confinement, confinedTables, filteredColumns, shapeOf } from "../../model/confinement.ts";
import { sha256 } from "../../model/ids.ts";
import { canonicalJson, own } from "../../model/json.ts";
import type { Access, Catalogue, Column, Login, Relation } from "./catalogue.ts";
import { findSideDoors } from "./side-doors.ts";
import { arrayText } from "./values.ts";

/** A rule's role as it stands in the database. */
export interface RuleRole {
  name: string;
  /** The confined tables that exist. */
  tables: (Relation & Access)[];
  /** Other relations that would show what those withhold. */
  sideDoors: (Relation & Access)[];
  /** Empty when the database enforces the rule. */
  faults: string[];
}

/** Short enough for an identifier, and safe in one. */
export function digestOf(text: string): string {
  return sha256(text).slice(0, 20);
}

/** Rules of the same shape share a role, and a changed rule gets a new one. */
export function roleNameOf(confinement: Confinement): string {
  return `remit_rule_${digestOf(shapeOf(confinement))}`;
}

export function filterNameOf(table: string, column: string): string {
  return `f_${digestOf(canonicalJson([table, column]))}`;
}

export function settingsOf(confinement: Confinement): Record<string, string> {
  const values = Object.entries(confinement.where ?? {}).flatMap(([table, filter]) =>
    Object.entries(filter).map(([column, allowed]) => [
      `remit.${filterNameOf(table, column)}`,
      arrayText(allowed),
    ]),
  );
  return { ...Object.fromEntries(values), role: roleNameOf(confinement) };
}

/** Spelt as PostgreSQL prints a policy, which is without the cast where the column has that type already. */
export function conditionsFor(table: string, { name, quoted, type }: Column): [string, string] {
  const setting = pg.escapeLiteral(`remit.${filterNameOf(table, name)}`);
  const values = `ANY ((current_setting(${setting}::text))::${type}[])`;
  return [`((${quoted})::${type} = ${values})`, `(${quoted} = ${values})`];
}

export function takesRowSecurity({ kind }: Relation): boolean {
  return kind === "r" || kind === "p";
}

export async function inspectRole(
  confinement: Confinement,
  catalogue: Catalogue,
  login: Login,
  relations: Relation[],
): Promise<RuleRole> {
  const name = roleNameOf(confinement);
  const wanted = confinedTables(confinement);
  const present = relations.filter(({ id }) => wanted.includes(id));
  const beside = findSideDoors(confinement, present, relations);
  const access = await catalogue.access(name, [...present, ...beside]);
  const withAccess = (relation: Relation): Relation & Access => ({
    columns: [],
    policies: [],
    ...relation,
    ...access.get(relation.oid),
  });
  const [tables, sideDoors] = [present.map(withAccess), beside.map(withAccess)];
  const faults = [
    ...(login.reaches.includes(name) ? [] : [`${login.name} cannot switch to the role ${name}`]),
    ...wanted
      .filter((table) => !present.some(({ id }) => id === table))
      .map((table) => `there is no table ${table}`),
    ...tables.flatMap((table) => [...columnFaults(confinement, table), ...rowFaults(confinement, table)]),
    ...sideDoors
      .filter(({ columns }) => columns.some(({ isReadable }) => isReadable))
      .map(({ id }) => `${id} can be read, and may show what the rule withholds`),
  ];
  return { name, tables, sideDoors, faults };
}

export function withheldColumns(confinement: Confinement, { id, columns }: Relation & Access): Column[] {
  const shown = own(confinement.columns, id);
  return shown ? columns.filter(({ name }) => !shown.includes(name)) : [];
}

function columnFaults(confinement: Confinement, table: Relation & Access): string[] {
  const named = [...(own(confinement.columns, table.id) ?? []), ...filteredColumns(confinement, table.id)];
  return [
    ...named
      .filter((column) => !table.columns.some(({ name }) => name === column))
      .map((column) => `${table.id} has no column ${column}`),
    ...withheldColumns(confinement, table)
      .filter(({ isReadable }) => isReadable)
      .map(({ name }) => `the withheld column ${name} of ${table.id} can be read`),
  ];
}

/** Only a restrictive policy counts: it holds whatever the table's permissive ones allow. */
function rowFaults(confinement: Confinement, table: Relation & Access): string[] {
  const filtered = filteredColumns(confinement, table.id);
  if (filtered.length === 0) return [];
  if (!takesRowSecurity(table))
    return [`${table.id} is no plain or partitioned table, so it has no row security`];
  if (!table.hasRowSecurity) return [`row security is off for ${table.id}`];
  const held = table.policies.filter(({ isRestrictive, applies }) => isRestrictive && applies);
  return table.columns
    .filter(({ name }) => filtered.includes(name))
    .filter(
      (column) => !held.some(({ condition }) => conditionsFor(table.id, column).includes(condition ?? "")),
    )
    .map(({ name }) => `no policy filters ${table.id} by ${name}`);
}
