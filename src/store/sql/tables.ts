/** The column types and table options in which the engines differ. */
export interface Dialect {
  text: string;
  integer: string;
  /** A whole number of any size: scaled money does not fit in 64 bits. */
  amount: string;
  /** A primary key that numbers the rows as they are added. */
  ordinal: string;
  table: string;
  /** For a table of small rows that is read by its key. */
  keyedTable: string;
}

/** The tables of format 1 that both engines have. */
export function sharedTables({ text, integer, amount, ordinal, table, keyedTable }: Dialect): string {
  return `
  CREATE TABLE settings (name ${text} PRIMARY KEY, value ${text} NOT NULL) ${table};
  CREATE TABLE policies (version ${text} PRIMARY KEY, registered_at ${integer} NOT NULL, content ${text} NOT NULL) ${table};
  CREATE TABLE credentials (server ${text} PRIMARY KEY, sealed ${text} NOT NULL) ${table};
  CREATE TABLE signing_keys (
    ordinal ${ordinal}, id ${text} NOT NULL UNIQUE, public_jwk ${text} NOT NULL, private_jwk ${text},
    retired_at ${integer}, compromised ${integer} NOT NULL DEFAULT 0
  ) ${table};

  CREATE TABLE runs (
    id ${text} PRIMARY KEY, grant_id ${text} NOT NULL, ended_at ${integer}, hosted ${text}, body ${text} NOT NULL
  ) ${table};
  CREATE UNIQUE INDEX hosted_runs ON runs (hosted) WHERE hosted IS NOT NULL AND ended_at IS NULL;
  CREATE TABLE scopes (hash ${text} PRIMARY KEY, servers ${text} NOT NULL, permits ${text} NOT NULL) ${table};
  -- revoked_servers holds names, each followed by a space.
  CREATE TABLE grants (
    id ${text} PRIMARY KEY, ended ${text}, revoked_servers ${text} NOT NULL, expires_at ${integer} NOT NULL,
    lineage ${text} NOT NULL, run ${text} NOT NULL, agent ${text} NOT NULL, person ${text} NOT NULL, budget ${text},
    plan ${text}, scope ${text} NOT NULL, body ${text} NOT NULL
  ) ${table};
  CREATE INDEX open_grants ON grants (lineage) WHERE ended IS NULL;
  CREATE TABLE revocations (
    kind ${text} NOT NULL, id ${text} NOT NULL, bars ${text} NOT NULL, revoked_at ${integer} NOT NULL, PRIMARY KEY (kind, id)
  ) ${table};
  CREATE INDEX revocations_by_bar ON revocations (bars);
  CREATE TABLE replies (
    key ${text} PRIMARY KEY, fingerprint ${text} NOT NULL, expires_at ${integer} NOT NULL, reply ${text} NOT NULL
  ) ${table};
  CREATE INDEX replies_by_expiry ON replies (expires_at);

  CREATE TABLE labels (
    holder ${text} NOT NULL, label ${text} NOT NULL, tool ${text} NOT NULL, decision ${text} NOT NULL, PRIMARY KEY (holder, label)
  ) ${keyedTable};
  CREATE TABLE found_objects (
    run ${text} NOT NULL, type ${text} NOT NULL, id ${text} NOT NULL, PRIMARY KEY (run, type, id)
  ) ${keyedTable};
  CREATE TABLE artifacts (grant_id ${text} PRIMARY KEY, labels ${text} NOT NULL, content ${text} NOT NULL) ${table};

  CREATE TABLE plans (
    ordinal ${ordinal}, id ${text} NOT NULL UNIQUE, run ${text} NOT NULL, tool ${text} NOT NULL, call_key ${text} NOT NULL,
    revision ${integer} NOT NULL, state ${text} NOT NULL, expires_at ${integer} NOT NULL, standing_grant ${text},
    body ${text} NOT NULL
  ) ${table};
  CREATE INDEX plans_by_call ON plans (call_key, ordinal);
  CREATE INDEX plans_by_run ON plans (run, state, expires_at);
  CREATE INDEX standing_plans ON plans (run, tool) WHERE standing_grant IS NOT NULL;
  CREATE TABLE approver_keys (
    ordinal ${ordinal}, id ${text} NOT NULL UNIQUE, person ${text} NOT NULL, public_jwk ${text} NOT NULL, sealed ${text}
  ) ${table};
  CREATE UNIQUE INDEX current_approver_keys ON approver_keys (person) WHERE sealed IS NOT NULL;
  CREATE TABLE outbox (
    id ${text} PRIMARY KEY, target ${text} NOT NULL, attempts ${integer} NOT NULL, due_at ${integer} NOT NULL, body ${text} NOT NULL
  ) ${table};
  CREATE INDEX outbox_by_due ON outbox (due_at);

  CREATE TABLE meters (meter ${text} PRIMARY KEY, used ${amount} NOT NULL) ${keyedTable};
  CREATE TABLE meter_slices (
    meter ${text} NOT NULL, leaves_at ${integer} NOT NULL, amount ${amount} NOT NULL, PRIMARY KEY (meter, leaves_at)
  ) ${keyedTable};
  `;
}

export function checkFormat(format: number, known: number): void {
  if (format > known)
    throw new Error(`it has format ${format}, and this Remit reads up to ${known}. Upgrade Remit`);
}
