/** How many rows the planner expects a statement to go through. */
import type { Relation } from "./catalogue.ts";

export interface PlanNode {
  "Node Type": string;
  "Plan Rows": number;
  "Total Cost": number;
  "Parent Relationship"?: string;
  Schema?: string;
  "Relation Name"?: string;
  Plans?: PlanNode[];
}

/** The default `cpu_tuple_cost`, which is the least that reading a row costs. */
const COST_OF_A_ROW = 0.01;

/** An EXPLAIN with plain options. With any others, the request for a plan fails, and so does the call. */
const EXPLAIN = /^\s*explain\b\s*(?:\([\w\s,]*\)|(?:analy[sz]e\b\s*)?(?:verbose\b)?)/i;

export function planRequestFor(sql: string): string {
  return `EXPLAIN (FORMAT JSON, VERBOSE) ${sql.replace(EXPLAIN, "")}`;
}

export function sizesOf(relations: Relation[]): Map<string, number> {
  return new Map(relations.filter(({ rows }) => rows > 0).map(({ id, rows }) => [id, rows]));
}

export function rowsScanned(node: PlanNode, sizes: ReadonlyMap<string, number>): number {
  const { "Node Type": type, "Plan Rows": rows, "Total Cost": cost, Plans: children = [] } = node;
  const outer = children.find((child) => child["Parent Relationship"] === "Outer");
  const below = children.reduce((sum, child) => {
    // A limit stops its input early, and an inner loop runs once for each outer row.
    const share = type === "Limit" && child === outer ? Math.min(1, cost / child["Total Cost"] || 1) : 1;
    const loops =
      type === "Nested Loop" && child["Parent Relationship"] === "Inner" ? (outer?.["Plan Rows"] ?? 1) : 1;
    return sum + rowsScanned(child, sizes) * share * loops;
  }, 0);
  // A plan states the rows that pass a scan's filter, and a sequential scan reads them all.
  const read =
    type === "Seq Scan" ? (sizes.get(`${node.Schema}.${node["Relation Name"]}`) ?? cost / COST_OF_A_ROW) : 0;
  return Math.max(rows, read + below);
}
