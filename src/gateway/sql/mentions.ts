/** Walks a statement's syntax tree, refuses all but a read, and notes each name in it as it is written. */
import type {
  A_Expr,
  A_Indirection,
  CaseExpr,
  ColumnRef,
  CommonTableExpr,
  FuncCall,
  JoinExpr,
  JsonFuncExpr,
  Node,
  RangeFunction,
  RangeTableSample,
  RangeVar,
  SelectStmt,
  SortBy,
  SubLink,
  TypeName,
} from "libpg-query";
import type { Limits } from "../../model/limits.ts";
import { describeKind, FUNCTION_OF_KIND, KIND_OF_MEMBER, READING_KINDS } from "./node-kinds.ts";
import { notAllowed, parseStatements, tooDeep } from "./parser.ts";

export interface Name {
  schema?: string;
  name: string;
}

export interface TableMention extends Name {
  /** What can stand before a dot to mean it: its alias or name, and the aliases of the joins around it. */
  qualifiers: string[];
  /** Its columns can be reached without naming them: by a bare `*`, a natural join or a list of new names. */
  isWhole: boolean;
}

export interface Mentions {
  tables: TableMention[];
  functions: Name[];
  operators: Name[];
  types: Name[];
  /** By qualifier, `""` for none. `*` is among them. */
  columns: Map<string, Set<string>>;
  /** Each `f` of `value.f`, where the value need not be a row. PostgreSQL reads that as `f(value)` if it has no such field. */
  fields: Set<string>;
}

/** What a name means at one place in the statement. */
interface Place {
  outer?: Place;
  ctes: Set<string>;
  /** The tables in this SELECT's own FROM. */
  from: TableMention[];
  joinAliases: string[];
  isWhole: boolean;
}

export async function mentionsIn(sql: string, limits: Limits): Promise<Mentions> {
  const [statement, ...others] = await parseStatements(sql, limits);
  if (!statement || others.length > 0)
    throw notAllowed("a query must be exactly one statement.", "not one statement");
  // EXPLAIN's options are words and constants, and ANALYZE runs no more than the statement would.
  return new Walk(limits).over("ExplainStmt" in statement ? statement.ExplainStmt.query : statement);
}

class Walk {
  readonly #found: Mentions = {
    tables: [],
    functions: [],
    operators: [],
    types: [],
    columns: new Map(),
    fields: new Set(),
  };
  /** Of functions in FROM, which may return a plain value. Undefined stands for one without an alias. */
  readonly #functionAliases = new Set<string | undefined>();
  #place: Place = newPlace();
  #depth = 0;

  constructor(private readonly limits: Limits) {}

  over(statement: Node | undefined): Mentions {
    this.#member("", statement);
    const { columns, fields } = this.#found;
    for (const [qualifier, names] of columns) {
      if (qualifier && (this.#functionAliases.has(qualifier) || this.#functionAliases.has(undefined)))
        for (const name of names) fields.add(name);
    }
    return this.#found;
  }

  #member(member: string, value: unknown): void {
    if (typeof value !== "object" || value === null) return;
    if (Array.isArray(value)) {
      for (const item of value) this.#member(member, item);
      return;
    }
    const [first, ...rest] = Object.keys(value);
    // An empty place in a list, or a member with nothing but defaults.
    if (first === undefined) return;
    if (rest.length === 0 && /^[A-Z]/.test(first)) this.#node(first, Reflect.get(value, first));
    else this.#node(KIND_OF_MEMBER.get(member) ?? member, value);
  }

  #members(node: object): void {
    for (const [member, value] of Object.entries(node)) this.#member(member, value);
  }

  #node(kind: string, node: object): void {
    if (!READING_KINDS.has(kind)) {
      const words = describeKind(kind);
      throw notAllowed(`${words} is not allowed: a query only reads, with SELECT or EXPLAIN.`, words);
    }
    if (++this.#depth > this.limits.sql_depth) throw tooDeep(this.limits);
    if (kind === "SelectStmt") this.#select(node);
    else if (kind === "JoinExpr") this.#join(node);
    else {
      this.#note(kind, node);
      this.#members(node);
    }
    this.#depth--;
  }

  #select({ withClause, ...rest }: SelectStmt): void {
    const outer = this.#place;
    const place = newPlace(outer);
    this.#place = place;
    const ctes = withClause?.ctes ?? [];
    const declare = (cte: Node): unknown =>
      place.ctes.add((cte as { CommonTableExpr: CommonTableExpr }).CommonTableExpr.ctename as string);
    // Without RECURSIVE, a WITH query sees only those before it: its own name still means a table.
    if (withClause?.recursive) ctes.forEach(declare);
    for (const cte of ctes) {
      this.#member("ctes", cte);
      declare(cte);
    }
    this.#members(rest);
    if (place.isWhole) for (const table of place.from) table.isWhole = true;
    this.#place = outer;
  }

  #join(join: JoinExpr): void {
    const { alias, isNatural, usingClause } = join;
    const place = this.#place;
    const around = place.joinAliases;
    if (isNatural || alias?.colnames) place.isWhole = true;
    if (isNatural || usingClause) this.#operators("=");
    for (const column of wordsOf(usingClause)) this.#column("", column);
    if (alias) place.joinAliases = [...around, alias.aliasname as string];
    this.#members(join);
    place.joinAliases = around;
  }

  #note(kind: string, node: object): void {
    const { functions, operators, types, fields } = this.#found;
    switch (kind) {
      case "RangeVar":
        this.#table(node);
        break;
      case "RangeFunction":
        this.#functionAliases.add((node as RangeFunction).alias?.aliasname);
        break;
      case "RangeTableSample":
        functions.push(nameOf((node as RangeTableSample).method));
        break;
      case "ColumnRef": {
        const { schema: qualifier = "", name } = nameOf((node as ColumnRef).fields);
        if (qualifier === "" && name === "*") this.#place.isWhole = true;
        this.#column(qualifier, name);
        break;
      }
      case "A_Indirection":
        for (const field of wordsOf((node as A_Indirection).indirection)) fields.add(field);
        break;
      case "FuncCall": {
        const called = nameOf((node as FuncCall).funcname);
        // This parser puts json_object in pg_catalog, where an older server searches the path.
        functions.push(called, ...(called.name === "json_object" ? [{ name: called.name }] : []));
        break;
      }
      case "JsonFuncExpr":
        functions.push({
          name: String((node as JsonFuncExpr).op)
            .replace(/_OP$/, "")
            .toLowerCase(),
        });
        break;
      case "TypeName":
        types.push(nameOf((node as TypeName).names));
        break;
      case "A_Expr":
        if ((node as A_Expr).kind?.includes("BETWEEN")) this.#operators("<", "<=", ">", ">=");
        else operators.push(nameOf((node as A_Expr).name));
        break;
      case "SubLink": {
        const { testexpr, operName } = node as SubLink;
        if (testexpr) operators.push(operName ? nameOf(operName) : { name: "=" });
        break;
      }
      case "SortBy":
        if ((node as SortBy).useOp) operators.push(nameOf((node as SortBy).useOp));
        break;
      case "CaseExpr":
        if ((node as CaseExpr).arg) this.#operators("=");
        break;
      default: {
        const name = FUNCTION_OF_KIND.get(kind);
        if (name) functions.push({ name });
      }
    }
  }

  #table({ schemaname: schema, relname: name = "", alias }: RangeVar): void {
    if (schema === undefined && isCte(this.#place, name)) return;
    const qualifiers = [alias?.aliasname ?? name, ...this.#place.joinAliases];
    const table = { schema, name, qualifiers, isWhole: alias?.colnames !== undefined };
    this.#found.tables.push(table);
    this.#place.from.push(table);
  }

  #column(qualifier: string, name: string): void {
    const { columns } = this.#found;
    columns.set(qualifier, (columns.get(qualifier) ?? new Set<string>()).add(name));
  }

  /** Those that PostgreSQL looks up by name, though the statement does not spell them. */
  #operators(...names: string[]): void {
    for (const name of names) this.#found.operators.push({ name });
  }
}

function newPlace(outer?: Place): Place {
  return { outer, ctes: new Set(), from: [], joinAliases: [], isWhole: false };
}

function isCte(place: Place | undefined, name: string): boolean {
  return place !== undefined && (place.ctes.has(name) || isCte(place.outer, name));
}

function wordsOf(parts: Node[] = []): string[] {
  return parts.flatMap((part) => ("String" in part ? (part.String.sval ?? "") : "A_Star" in part ? "*" : []));
}

/** A part before the schema can only be the current database. */
function nameOf(parts: Node[] | undefined): Name {
  const words = wordsOf(parts);
  return { schema: words.at(-2), name: words.at(-1) as string };
}
