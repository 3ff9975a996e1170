import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { onTestFinished } from "vitest";
import { sealScope } from "../../src/model/grant.ts";
import { newId } from "../../src/model/ids.ts";
import { scopeOf } from "../../src/model/scope.ts";
import { openPostgresStore } from "../../src/store/postgres/open.ts";
import { openSqliteStore } from "../../src/store/sqlite/open.ts";
import { psql, storeVariables } from "../support/postgres.ts";

/** A new store whose `open` gives another connection to it, as a second process has. */
export async function newStore() {
  const folder = mkdtempSync(join(tmpdir(), "remit-store-"));
  const url = storeVariables(folder).REMIT_DATABASE_URL;
  const opened = [];
  const open = async () => {
    const store = await (url ? openPostgresStore(url) : openSqliteStore(folder));
    opened.push(store);
    return store;
  };
  const close = async () => {
    for (const store of opened.splice(0)) await store.close();
    rmSync(folder, { recursive: true, force: true });
  };
  onTestFinished(close);
  const file = join(folder, "remit.db");
  /** Goes behind the store's back. */
  const alter = (sql: { sqlite: string; postgres: string }) =>
    url ? psql(url, sql.postgres) : new Sqlite(file).exec(sql.sqlite).close();
  return { store: await open(), open, close, alter, url, file };
}

const scope = sealScope(scopeOf([{ tool: "shop.refund", ttl_ms: 60_000 }]));

/** What `issue` takes for a new run, or for the next grant of `previous`'s run. */
export function issueFor(overrides = {}, previous = undefined) {
  const grant = {
    agent: "refunds",
    user: "support-1",
    budget: "helpdesk",
    run: newId("run"),
    step: "research",
    policy: "pol_test",
    scopeHash: scope.hash,
    issuedAt: Date.now(),
    expiresAt: Date.now() + 365 * 86_400_000,
    ...previous,
    id: newId("grt"),
    tokenId: newId("tok"),
    ...overrides,
  };
  const { agent, user, step } = grant;
  return {
    run: { id: grant.run, agent, user, step, grant: grant.id, inputs: {}, startedAt: grant.issuedAt },
    grant,
    scope,
    replaces: previous?.id,
    record: { kind: "grant", run: grant.run, grant: grant.id },
  };
}

export async function newGrant(store, overrides = {}, previous = undefined) {
  const issue = issueFor(overrides, previous);
  await store.grants.issue(issue);
  return issue.grant;
}

export function charge(meter, amount, most, span = "run") {
  return {
    meter,
    amount: BigInt(amount),
    limit: { quantity: "writes", span, per: "budget", most: BigInt(most), source: "" },
  };
}

export function admit(store, grant, charges = [], more = {}) {
  const record = { kind: "call", run: grant.run, grant: grant.id, decision: newId("dec") };
  return store.calls.admit({
    grants: [{ id: grant.id, revokedServers: 0 }],
    charges,
    durable: false,
    record,
    ...more,
  });
}
