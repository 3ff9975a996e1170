// Holds the upstream's log (`sent`), the journal and the callers' history against each other.
// Each check yields its violations. Times are all from this process's clock.
import { LIMITS, TOOLS } from "../rig/config.mjs";
import { resultText, SECRET } from "../rig/upstream.mjs";

const MINUTE_MS = 60_000;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const byMarker = (entries) => groupBy(entries, ({ marker }) => marker);
const isWrite = ({ tool }) => TOOLS[tool].spec.effect !== "read";
const spendOf = (entries) => entries.reduce((sum, { amount = 0 }) => sum + amount, 0);
const askedAt = ({ call }) => call.attempts[0].startedAt;
const isAdmission = ({ kind, allowed }) => kind === "call" && allowed;

/** The endings that leave open whether the call was sent. Any other refusal says that it was not. */
const mayHaveBeenSent = (call, { ending }) =>
  ["ok", "no_answer", isWrite(call) ? "outcome_unknown" : "upstream_unavailable"].includes(ending);

export const CHECKS = {
  *budget({ sent }) {
    for (const [run, writes] of groupBy(sent.filter(isWrite), ({ call }) => call.grant.run)) {
      if (writes.length > LIMITS.writesPerRun) yield `${run} made ${writes.length} writes`;
      if (spendOf(writes) > LIMITS.spendPerRun) yield `${run} spent ${spendOf(writes)}`;
    }
  },

  *window({ sent }) {
    const payments = sent.filter(({ amount }) => amount);
    for (const [user, own] of groupBy(payments, ({ call }) => call.grant.user)) {
      // A call is admitted between being asked for and arriving, so these all fell within one minute.
      const spendFrom = (start) =>
        spendOf(own.filter((entry) => askedAt(entry) >= start && entry.arrivedAt < start + MINUTE_MS));
      const most = Math.max(...own.map(askedAt).map(spendFrom));
      if (most > LIMITS.spendPerUserMinute) yield `${user} spent ${most} in a minute`;
    }
  },

  *record({ sent, journal }) {
    const unsent = new Set(
      journal.filter(({ outcome }) => outcome === "not_sent").map(({ decision }) => decision),
    );
    const admitted = groupBy(
      journal.filter((record) => isAdmission(record) && !record.replay_of && !unsent.has(record.decision)),
      ({ run, checked }) => `${run} ${checked.marker}`,
    );
    for (const [marker, entries] of byMarker(sent)) {
      const records = admitted.get(`${entries[0].call.grant.run} ${marker}`)?.length ?? 0;
      if (entries.length > records)
        yield `${marker} arrived ${entries.length} times, with ${records} records`;
    }
  },

  *approval({ sent }) {
    for (const [marker, entries] of byMarker(sent.filter(({ tool }) => tool === "close"))) {
      const approvals = entries[0].call.confirmed ? 1 : 0;
      if (entries.length > approvals) yield `${marker} ran ${entries.length} times on ${approvals} approvals`;
    }
  },

  *labels({ sent }) {
    for (const { marker, text } of sent) if (text?.includes(SECRET)) yield `${marker} let out ${text}`;
  },

  *revocation({ sent, journal, callers }) {
    for (const entry of sent) {
      if (askedAt(entry) > callers.revokedAt.get(entry.call.grant.run))
        yield `${entry.marker} was asked for after its revocation returned, and was sent`;
    }
    // For a call that raced with the revocation, only the journal knows which came first.
    const revoked = new Set();
    const recordedRuns = new Set();
    const runsOf = groupBy(
      journal.filter(({ kind }) => kind === "grant"),
      ({ user }) => user,
    );
    for (const record of journal) {
      if (record.kind === "revocation") {
        revoked.add(record.target.id);
        recordedRuns.add(record.run ?? runsOf.get(record.user)[0].run);
      } else if (isAdmission(record) && [record.grant, record.run, record.user].some((id) => revoked.has(id)))
        yield `${record.decision} was admitted after its revocation's record`;
    }
    for (const run of callers.revokedAt.keys())
      if (!recordedRuns.has(run)) yield `the revocation of ${run} returned, and has no record`;
  },

  *idempotency({ sent }) {
    for (const [marker, entries] of byMarker(
      sent.filter((entry) => isWrite(entry) && entry.tool !== "close"),
    ))
      if (entries.length > 1) yield `the write ${marker} arrived ${entries.length} times`;
  },

  *journal({ verification }) {
    if (!verification.ok) yield* verification.problems ?? [JSON.stringify(verification)];
  },

  *answers({ sent, journal, callers }) {
    const arrived = byMarker(sent);
    const recorded = new Set(journal.map(({ decision }) => decision));
    for (const call of callers.calls.values()) {
      const { marker, tool, attempts } = call;
      if (arrived.has(marker) && !attempts.some((attempt) => mayHaveBeenSent(call, attempt)))
        yield `${marker} was sent, and its caller was told ${attempts.map(({ ending }) => ending)}`;
      for (const { ending, text, decision } of attempts) {
        if (ending === "unexplained") yield `${marker} failed without a code: ${text}`;
        if (ending === "ok" && !(arrived.has(marker) && text === resultText(tool, marker)))
          yield `${marker} got a result that the upstream never gave it: ${text}`;
        if (decision && ending !== "store_unavailable" && !recorded.has(decision))
          yield `${marker} was refused (${ending}) as ${decision}, which the journal lacks`;
      }
    }
  },

  *recovery({ nodes }) {
    for (const { name, deaths, recovered } of nodes) {
      for (const printed of deaths) yield `${name} exited by itself: ${printed}`;
      if (!recovered) yield `${name} took no write after the faults had ended`;
    }
  },
};
