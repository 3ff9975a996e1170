/** A PostgreSQL database as a server. Whatever statement gets here, the database itself keeps it from writing. */
import pg from "pg";
import type { Launch, PostgresTarget } from "../../config/launch.ts";
import { asObject, type JsonObject, stringifyJson } from "../../model/json.ts";
import type { Permit } from "../../model/scope.ts";
import { SQL_TOOLS } from "../../model/sql-tools.ts";
import type { Caller, Reply } from "../caller.ts";
import type { Environment } from "../mcp/transport.ts";
import type { Channel, Upstream } from "../upstream.ts";
import { Database } from "./database.ts";

export class PostgresServer implements Upstream {
  readonly lastSeen = SQL_TOOLS;
  readonly #database: Database;
  readonly #channel: Channel = {
    definitions: SQL_TOOLS,
    stateless: false,
    capsResults: true,
    request: (_method, params, caller, _headers, permit) => this.#call(params, permit as Permit, caller),
    release: () => {},
  };

  constructor(
    private readonly launch: Launch & { target: PostgresTarget },
    private readonly environment: Environment,
  ) {
    this.#database = new Database(launch.target.url, launch.timeoutMs, environment.redactor.text);
  }

  held(): Channel {
    return this.#channel;
  }

  async open(): Promise<Channel> {
    return this.#channel;
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  async #call({ arguments: args }: JsonObject, permit: Permit, { cancellation }: Caller): Promise<Reply> {
    const path = ["pg_catalog", ...this.launch.target.searchPath, "pg_temp"];
    const bounds = {
      settings: { search_path: path.map(pg.escapeIdentifier).join() },
      rows: permit.rows ?? 1000,
      bytes: permit.bytes ?? 1024 * 1024,
      jsonDepth: this.environment.limits.json_depth,
    };
    try {
      const table = await this.#database.read({ text: String(asObject(args).sql) }, bounds, cancellation);
      return {
        result: { content: [{ type: "text", text: stringifyJson(table) }], structuredContent: table },
      };
    } catch (error) {
      if (!(error instanceof pg.DatabaseError)) throw error;
      return { result: { isError: true, content: [{ type: "text", text: error.message }] } };
    }
  }
}
