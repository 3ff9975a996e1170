// What tests need of PostgreSQL. The cluster is plain JavaScript, because `npm run faults` starts one too.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { POSTGRES_BIN } from "./cluster.mjs";

export * from "./cluster.mjs";

export function psql(url: string, sql: string) {
  return execFileSync(join(POSTGRES_BIN, "psql"), ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url], {
    encoding: "utf8",
    stdio: "pipe",
  }).trim();
}

/** Every row of the store at `url`. */
export function dump(url: string) {
  const options = ["--data-only", "--schema", psql(url, "SELECT current_schema()"), url];
  return execFileSync(join(POSTGRES_BIN, "pg_dump"), options, { encoding: "utf8", maxBuffer: Infinity });
}

/** Whether this test file is being run against PostgreSQL, as its second pass. */
export const ON_POSTGRES = process.env.TEST_STORE === "postgres";

/** The variables that give a deployment a store of its own. The same `owner` gets the same store. */
export function storeVariables(owner: string): Record<string, string> {
  if (!ON_POSTGRES) return {};
  const digest = createHash("sha256").update(owner).digest();
  const schema = `s${digest.toString("hex", 0, 8)}`;
  psql(process.env.TEST_POSTGRES_URL, `CREATE SCHEMA IF NOT EXISTS ${schema}`);
  return {
    REMIT_DATABASE_URL: `${process.env.TEST_POSTGRES_URL}?options=-csearch_path%3D${schema}`,
    REMIT_MASTER_KEY: digest.toString("base64"),
  };
}
