/** A table's privileges and policies do not hold for its partitions, parents and children, or for most views of it. */
import { type Confinement, filteredColumns } from "../../model/confinement.ts";
import { own } from "../../model/json.ts";
import type { Relation } from "./catalogue.ts";

type Links = Map<string, string[]>;

/** The relations through which data of the confined `tables` could be read with less restraint. */
export function findSideDoors(
  confinement: Confinement,
  tables: Relation[],
  relations: Relation[],
): Relation[] {
  const parents: Links = new Map(relations.map(({ oid, parents }) => [oid, parents]));
  const children = linksBack(relations, "parents");
  const views = linksBack(relations, "sources");
  const opaque = relations.filter(({ isOpaque }) => isOpaque).map(({ oid }) => oid);
  const reached = tables.map((table) => {
    const family = follow(parents, follow(children, [table.oid]));
    return { table, oids: follow(views, [...family, ...opaque]) };
  });
  return relations.filter(
    (relation) =>
      (relation.isOpaque || !relation.isInvoker) &&
      reached.some(({ table, oids }) => oids.has(relation.oid) && !isAsStrict(confinement, relation, table)),
  );
}

function isAsStrict(confinement: Confinement, relation: Relation, table: Relation): boolean {
  const shown = own(confinement.columns, table.id);
  const filtered = filteredColumns(confinement, relation.id);
  return (
    (!shown || own(confinement.columns, relation.id)?.every((column) => shown.includes(column)) === true) &&
    filteredColumns(confinement, table.id).every((column) => filtered.includes(column))
  );
}

function linksBack(relations: Relation[], key: "parents" | "sources"): Links {
  const links: Links = new Map(relations.map(({ oid }) => [oid, []]));
  for (const relation of relations) for (const oid of relation[key]) links.get(oid)?.push(relation.oid);
  return links;
}

function follow(links: Links, from: Iterable<string>): Set<string> {
  const reached = new Set(from);
  for (const oid of reached) for (const next of links.get(oid) ?? []) reached.add(next);
  return reached;
}
