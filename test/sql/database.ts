// A database of one test file's own, in the run's cluster, and a way to call the upstream with no parser before it.
import { randomBytes } from "node:crypto";
import { DEFAULT_LIMITS } from "../../src/model/limits.ts";
import { Redactor } from "../../src/model/secrets.ts";
import { Cancellation } from "../../src/upstreams/caller.ts";
import { Catalogue } from "../../src/upstreams/postgres/catalogue.ts";
import { Database } from "../../src/upstreams/postgres/database.ts";
import { PostgresServer } from "../../src/upstreams/postgres/server.ts";
import { planSetup } from "../../src/upstreams/postgres/setup.ts";
import { psql } from "../support/postgres.ts";

export const HAS_POSTGRES = Boolean(process.env.TEST_POSTGRES_URL);

export class TestDatabase {
  readonly name = `d${randomBytes(6).toString("hex")}`;
  /** A login that can read all that `sql` made in `public`. */
  readonly reader = `${this.name}_reader`;

  constructor(sql: string) {
    psql(process.env.TEST_POSTGRES_URL, `CREATE DATABASE ${this.name}`);
    this.admin(`${sql};
      CREATE ROLE ${this.reader} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO ${this.reader}`);
  }

  urlOf(role: string) {
    return Object.assign(new URL(process.env.TEST_POSTGRES_URL), { username: role, pathname: this.name })
      .href;
  }

  get url() {
    return this.urlOf(this.reader);
  }

  /** Runs the SQL that Remit prints for these rules, and returns what it still finds wrong. */
  async setUp(...needs: object[]) {
    this.admin((await this.plan(needs)).sql.join("\n"));
    return (await this.plan(needs)).faults;
  }

  async plan(needs: object[], url = this.url) {
    const database = new Database(url, 30_000, String);
    return planSetup(needs, new Catalogue(database)).finally(() => database.close());
  }

  admin(sql: string) {
    return psql(this.urlOf("remit"), sql);
  }
}

export function upstreamAt(url: string, timeoutMs = 30_000) {
  const server = new PostgresServer(
    { server: "db", target: { kind: "postgres", url, searchPath: ["public"] }, timeoutMs },
    { limits: DEFAULT_LIMITS, redactor: new Redactor(), log: () => {} },
  );
  const call = async (name: string, args: object, permit = {}, cancellation = new Cancellation()) => {
    const full = { tool: `db.${name}`, ttl_ms: 1, tables: ["public.*"], ...permit };
    const reply = await server
      .held()
      .request("tools/call", { name, arguments: args }, { cancellation }, {}, full);
    const { isError, content, structuredContent } = reply.result;
    return isError ? { error: content[0].text } : structuredContent;
  };
  return {
    call,
    query: (sql: string, permit?: object, cancellation?: Cancellation) =>
      call("query", { sql }, permit, cancellation),
    close: () => server.close(),
  };
}
