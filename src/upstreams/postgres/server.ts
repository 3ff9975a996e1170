/** A PostgreSQL database as a server. The driver is loaded at the first call, so that it slows no start. */
import type { Launch, PostgresTarget } from "../../config/launch.ts";
import type { Permit } from "../../model/scope.ts";
import { SQL_TOOLS } from "../../model/sql-tools.ts";
import type { Environment } from "../mcp/transport.ts";
import type { Channel, Upstream } from "../upstream.ts";
import type { Names } from "./names.ts";
import type { DatabaseReader } from "./reader.ts";

export class PostgresServer implements Upstream {
  readonly lastSeen = SQL_TOOLS;
  #reader: Promise<DatabaseReader> | undefined;
  readonly #channel: Channel = {
    definitions: SQL_TOOLS,
    stateless: false,
    capsResults: true,
    request: async (_method, params, caller, _headers, permit) =>
      (await this.#load()).call(params, permit as Permit, caller),
    release: () => {},
  };

  constructor(
    private readonly launch: Launch & { target: PostgresTarget },
    private readonly environment: Environment,
  ) {}

  held(): Channel {
    return this.#channel;
  }

  async open(): Promise<Channel> {
    return this.#channel;
  }

  async names(withTables: boolean): Promise<Names> {
    return (await this.#load()).names(withTables);
  }

  async close(): Promise<void> {
    await (await this.#reader)?.close();
  }

  #load(): Promise<DatabaseReader> {
    this.#reader ??= import("./reader.ts").then(
      ({ DatabaseReader }) => new DatabaseReader(this.launch, this.environment),
    );
    return this.#reader;
  }
}
