/** A query on a `postgres` server: one statement that only reads, with every table and function allowed. */
import { LRUCache } from "lru-cache";
import type { Config } from "../../config/load.ts";
import type { Limits } from "../../model/limits.ts";
import { Refusal } from "../../model/refusal.ts";
import { searchPathOf } from "../../model/sql-tools.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Names } from "../../upstreams/postgres/names.ts";
import type { PostgresServer } from "../../upstreams/postgres/server.ts";
import { UpstreamFailure } from "../../upstreams/upstream.ts";
import type { Upstreams } from "../../upstreams/upstreams.ts";
import type { Capability } from "../capability.ts";
import type { Evidence } from "../evidence.ts";
import { refusalForFailure } from "../forward.ts";
import { checkTables } from "../sql/check-tables.ts";
import { type Mentions, mentionsIn } from "../sql/mentions.ts";
import { allowsFunction, functionsReached, tablesAmongTypes, tablesFor } from "../sql/resolve.ts";
import { TableLabels } from "../sql/table-labels.ts";
import type { Checked } from "../ticket.ts";
import type { Passage, Stage } from "./stage.ts";

interface Settings {
  searchPath: string[];
  functions: string[];
  labels: TableLabels;
}

const MOST_RECORDED_NAMES = 100;

export class QueryStage implements Stage {
  readonly #servers = new Map<string, Settings>();
  readonly #limits: Limits;
  /** By text. What the names stand for, and who may use them, is decided anew for each call. */
  readonly #statements = new LRUCache<string, Mentions>({
    max: 1000,
    maxSize: 1024 * 1024,
    sizeCalculation: (_, sql) => sql.length,
  });

  constructor(
    { spec }: Config,
    private readonly upstreams: Upstreams,
    private readonly evidence: Evidence,
  ) {
    this.#limits = spec.limits;
    for (const [name, server] of Object.entries(spec.servers)) {
      if (server.postgres === undefined) continue;
      const searchPath = searchPathOf(server);
      const labels = new TableLabels(server.table_labels ?? {}, searchPath);
      this.#servers.set(name, { searchPath, functions: server.allow_functions ?? [], labels });
    }
  }

  concerns(_: Capability, { tool }: Checked): boolean {
    return tool.name === "query" && this.#servers.has(tool.server);
  }

  async clear({ capability, record }: Passage, checked: Checked): Promise<Checked> {
    const { tool, permit, args } = checked;
    const { searchPath, functions, labels } = this.#servers.get(tool.server) as Settings;
    const sql = String(args.sql);
    const mentions = this.#statements.get(sql) ?? (await this.#read(sql));
    record.tables = this.#recorded(mentions.tables.flatMap((table) => tablesFor(table, searchPath)));
    checkTables(permit, mentions.tables, searchPath);

    const names = await this.#namesOf(tool, !labels.isEmpty);
    checkTables(permit, tablesAmongTypes(mentions, names), searchPath, "there is no such type, and ");
    const reached = functionsReached(mentions, names, searchPath);
    record.functions = this.#recorded(reached.map(({ name }) => name));
    const barred = reached.find(({ name }) => !allowsFunction(functions, searchPath, name));
    if (barred) {
      const subject = barred.how ? `${barred.name}, ${barred.how},` : barred.name;
      throw new Refusal(
        "query_not_allowed",
        `the function ${subject} is not allowed. An operator can add it to the server's allow_functions.`,
        { reason: "function", rule: capability.policy.config.sourceOf(["servers", tool.server]) },
      );
    }
    return labels.isEmpty ? checked : { ...checked, brings: labels.broughtBy(mentions, names) };
  }

  async #read(sql: string): Promise<Mentions> {
    const mentions = await mentionsIn(sql, this.#limits);
    this.#statements.set(sql, mentions);
    return mentions;
  }

  async #namesOf(tool: Tool, withTables: boolean): Promise<Names> {
    try {
      return await (this.upstreams.get(tool.server) as PostgresServer).names(withTables);
    } catch (error) {
      throw error instanceof UpstreamFailure ? refusalForFailure(tool, error, false) : error;
    }
  }

  /** A quoted name can be any text. */
  #recorded(names: string[]): string[] | undefined {
    if (names.length === 0) return undefined;
    return [...new Set(names)].slice(0, MOST_RECORDED_NAMES).map((name) => this.evidence.name(name));
  }
}
