import type { Database } from "better-sqlite3";
import { StoreError } from "../store.ts";

/** Entry n takes the store from format n to n + 1. A released entry never changes. */
const MIGRATIONS = [
  `
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
  CREATE TABLE policies (version TEXT PRIMARY KEY, registered_at INTEGER NOT NULL, content TEXT NOT NULL) STRICT;
  CREATE TABLE credentials (server TEXT PRIMARY KEY, sealed TEXT NOT NULL) STRICT;
  CREATE TABLE signing_keys (
    id TEXT PRIMARY KEY, public_jwk TEXT NOT NULL, private_jwk TEXT,
    retired_at INTEGER, compromised INTEGER NOT NULL DEFAULT 0
  ) STRICT;

  CREATE TABLE runs (id TEXT PRIMARY KEY, grant_id TEXT NOT NULL, ended_at INTEGER, hosted TEXT, body TEXT NOT NULL) STRICT;
  CREATE UNIQUE INDEX hosted_runs ON runs (hosted) WHERE hosted IS NOT NULL AND ended_at IS NULL;
  CREATE TABLE scopes (hash TEXT PRIMARY KEY, permits TEXT NOT NULL) STRICT;
  CREATE TABLE grants (
    id TEXT PRIMARY KEY, ended TEXT, revoked_servers TEXT, expires_at INTEGER NOT NULL, lineage TEXT NOT NULL,
    run TEXT NOT NULL, agent TEXT NOT NULL, user TEXT NOT NULL, budget TEXT, plan TEXT, body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX open_grants ON grants (lineage) WHERE ended IS NULL;
  CREATE TABLE revocations (
    kind TEXT NOT NULL, id TEXT NOT NULL, bars TEXT NOT NULL, revoked_at INTEGER NOT NULL, PRIMARY KEY (kind, id)
  ) STRICT;
  CREATE INDEX revocations_by_bar ON revocations (bars);
  CREATE TABLE replies (
    key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, expires_at INTEGER NOT NULL, reply TEXT NOT NULL
  ) STRICT;
  CREATE INDEX replies_by_expiry ON replies (expires_at);

  CREATE TABLE labels (
    holder TEXT NOT NULL, label TEXT NOT NULL, tool TEXT NOT NULL, decision TEXT NOT NULL, PRIMARY KEY (holder, label)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE found (run TEXT NOT NULL, type TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (run, type, id)) STRICT, WITHOUT ROWID;
  CREATE TABLE artifacts (grant_id TEXT PRIMARY KEY, labels TEXT NOT NULL, content TEXT NOT NULL) STRICT;

  CREATE TABLE plans (
    id TEXT PRIMARY KEY, run TEXT NOT NULL, tool TEXT NOT NULL, call_key TEXT NOT NULL, revision INTEGER NOT NULL,
    state TEXT NOT NULL, expires_at INTEGER NOT NULL, standing_grant TEXT, body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX plans_by_call ON plans (call_key);
  CREATE INDEX plans_by_run ON plans (run, state, expires_at);
  CREATE INDEX standing_plans ON plans (run, tool) WHERE standing_grant IS NOT NULL;
  CREATE TABLE approver_keys (id TEXT PRIMARY KEY, user TEXT NOT NULL, public_jwk TEXT NOT NULL, sealed TEXT) STRICT;
  CREATE UNIQUE INDEX current_approver_keys ON approver_keys (user) WHERE sealed IS NOT NULL;
  CREATE TABLE outbox (
    id TEXT PRIMARY KEY, target TEXT NOT NULL, attempts INTEGER NOT NULL, due_at INTEGER NOT NULL, body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX outbox_by_due ON outbox (due_at);

  -- Amounts are decimal text: scaled money does not fit in 64 bits.
  CREATE TABLE meters (meter TEXT PRIMARY KEY, used TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE meter_slices (
    meter TEXT NOT NULL, leaves_at INTEGER NOT NULL, amount TEXT NOT NULL, PRIMARY KEY (meter, leaves_at)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE journal (
    seq INTEGER PRIMARY KEY, chain TEXT NOT NULL, length INTEGER NOT NULL, time_ms INTEGER NOT NULL,
    hash TEXT NOT NULL, terms TEXT NOT NULL, records TEXT NOT NULL
  ) STRICT;
  CREATE INDEX root_chain ON journal (seq) WHERE chain = 'root';
  CREATE TABLE journal_segments (segment INTEGER PRIMARY KEY, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL) STRICT;
  CREATE TABLE journal_index (
    segment INTEGER NOT NULL, term TEXT NOT NULL, blocks TEXT NOT NULL, PRIMARY KEY (segment, term)
  ) STRICT, WITHOUT ROWID;
  `,
];

export function migrate(database: Database): void {
  const format = (): number => database.pragma("user_version", { simple: true }) as number;
  if (format() === MIGRATIONS.length) return;
  // Asked again under the write lock: another process may be starting at the same moment.
  const upgrade = database.transaction(() => {
    if (format() > MIGRATIONS.length) {
      throw new StoreError(
        `it has format ${format()}, and this Remit reads up to ${MIGRATIONS.length}. Upgrade Remit`,
      );
    }
    for (const migration of MIGRATIONS.slice(format())) database.exec(migration);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  upgrade.immediate();
}
