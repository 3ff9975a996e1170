/** Answers the tools that read a database. Whatever statement gets here, the database itself keeps it from writing. */
import { LRUCache } from "lru-cache";
import pg from "pg";
import type { Launch, PostgresTarget } from "../../config/launch.ts";
import { confinedTables } from "../../model/confinement.ts";
import { approximate, asArray, asObject, type JsonObject, stringifyJson } from "../../model/json.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Permit } from "../../model/scope.ts";
import { shorten } from "../../model/text.ts";
import { MINUTE_MS } from "../../model/time.ts";
import type { Caller, Cancellation, Reply } from "../caller.ts";
import type { Environment } from "../mcp/transport.ts";
import { Catalogue } from "./catalogue.ts";
import { Database } from "./database.ts";
import { type PlanNode, planRequestFor, rowsScanned, sizesOf } from "./estimate.ts";
import { describeTable, listTables } from "./listings.ts";
import { namesReader } from "./names.ts";
import { settingsOf } from "./rule-role.ts";
import type { Bounds, Table } from "./transaction.ts";
import { Verifier } from "./verifier.ts";

const DEFAULT_ROWS = 1000;
const DEFAULT_BYTES = 1024 * 1024;
const PLAN_BOUNDS = { rows: 1, bytes: 16 * 1024 * 1024, jsonDepth: 1000 };
const INSUFFICIENT_PRIVILEGE = "42501";

export class DatabaseReader {
  readonly names: ReturnType<typeof namesReader>;
  readonly #database: Database;
  readonly #catalogue: Catalogue;
  readonly #verifier: Verifier;
  readonly #searchPath: string;
  readonly #sizes = new LRUCache<"tables", Map<string, number>>({
    max: 1,
    ttl: MINUTE_MS,
    fetchMethod: async () => sizesOf(await this.#catalogue.relations()),
  });

  constructor(
    { target, timeoutMs }: Launch & { target: PostgresTarget },
    private readonly environment: Environment,
  ) {
    this.#database = new Database(target.url, timeoutMs, environment.redactor.text);
    this.#catalogue = new Catalogue(this.#database);
    this.#verifier = new Verifier(this.#catalogue);
    this.#searchPath = ["pg_catalog", ...target.searchPath, "pg_temp"].map(pg.escapeIdentifier).join();
    this.names = namesReader(this.#catalogue, target.searchPath);
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  async call(
    { name, arguments: args }: JsonObject,
    permit: Permit,
    { cancellation }: Caller,
  ): Promise<Reply> {
    await this.#verifier.check(permit);
    const { sql, table } = asObject(args);
    const { tables = [] } = permit;
    try {
      if (name === "query") return this.#success(await this.#query(String(sql), permit, cancellation));
      const statement = name === "list_tables" ? listTables(tables) : describeTable(tables, String(table));
      // A rule's `rows` is about data: a table with more columns than that is still described in full.
      const listing = await this.#database.read(
        statement,
        { ...this.#boundsOf(permit), rows: Infinity },
        cancellation,
      );
      return name === "list_tables" || listing.rows.length > 0 || listing.truncated
        ? this.#success(listing)
        : this.#failure(`This step can read no table "${shorten(String(table), 128)}". See list_tables.`);
    } catch (error) {
      if (!(error instanceof pg.DatabaseError)) throw error;
      return this.#failure(describeError(error, permit));
    }
  }

  async #query(text: string, permit: Permit, cancellation: Cancellation): Promise<Table> {
    const bounds = this.#boundsOf(permit);
    if (permit.scan !== undefined && (await this.#estimate(text, bounds, cancellation)) > permit.scan) {
      // The estimate itself would tell of rows that a filter hides.
      throw new Refusal(
        "query_not_allowed",
        `the database expects this query to scan more than ${permit.scan} rows. Filter on an indexed column, or add a LIMIT.`,
        { reason: "scan" },
      );
    }
    const table = await this.#database.read({ text }, bounds, cancellation);
    if (permit.where && table.columns[0] === "QUERY PLAN")
      throw new Refusal(
        "query_not_allowed",
        "a plan counts the rows that this step's filter hides, so EXPLAIN is not available.",
      );
    return table;
  }

  async #estimate(sql: string, bounds: Bounds, cancellation: Cancellation): Promise<number> {
    const { rows } = await this.#database.read(
      { text: planRequestFor(sql) },
      { ...bounds, ...PLAN_BOUNDS },
      cancellation,
    );
    const [explained] = asArray(approximate(rows[0]?.[0] ?? null)) as { Plan?: object }[];
    return explained?.Plan
      ? rowsScanned(explained.Plan as PlanNode, await this.#sizes.forceFetch("tables"))
      : Infinity;
  }

  #boundsOf(permit: Permit): Bounds {
    const { result_bytes, json_depth } = this.environment.limits;
    return {
      settings: {
        search_path: this.#searchPath,
        ...(confinedTables(permit).length > 0 && settingsOf(permit)),
      },
      rows: permit.rows ?? DEFAULT_ROWS,
      // A result holds its rows twice: as text, and structured.
      bytes: Math.min(permit.bytes ?? DEFAULT_BYTES, result_bytes / 2),
      jsonDepth: json_depth,
    };
  }

  #success(table: Table): Reply {
    const structuredContent = this.environment.redactor.json(table);
    return {
      result: { content: [{ type: "text", text: stringifyJson(structuredContent) }], structuredContent },
    };
  }

  #failure(text: string): Reply {
    const shown = shorten(this.environment.redactor.text(text), 1000);
    return { result: { isError: true, content: [{ type: "text", text: shown }] } };
  }
}

/** An error's detail and context can quote rows, and its hint can name a withheld column. */
function describeError({ message, code, hint }: pg.DatabaseError, { columns }: Permit): string {
  const withheld =
    code === INSUFFICIENT_PRIVILEGE
      ? "This step may read only some columns: name them, and do not use *."
      : "";
  return `PostgreSQL error ${code}: ${message}. ${columns ? withheld : (hint ?? "")}`.trimEnd();
}
