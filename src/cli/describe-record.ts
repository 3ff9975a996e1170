import { stringifyJson } from "../model/json.ts";
import type { JournalRecord } from "../model/records.ts";
import { listSome } from "../model/text.ts";

/** One record as one line for a person. */
export function describeRecord(record: JournalRecord): string {
  const [word, ...parts] = partsOf(record);
  return `${word.padEnd(9)} ${parts.filter(Boolean).join("  ")}`;
}

function partsOf(record: JournalRecord): [string, ...(string | undefined)[]] {
  switch (record.kind) {
    case "grant":
      return [
        "granted",
        `${record.agent}/${record.step} for ${record.user}`,
        `[${listSome(record.tools, 5)}]`,
        record.run,
        record.grant,
      ];
    case "assertion":
      return ["asserted", record.agent, record.assertion];
    case "grant_refused":
      return ["no grant", record.agent, record.code, record.reason, record.rule, record.run];
    case "call": {
      const verdict = record.reason ? `${record.code} (${record.reason})` : record.code;
      const checked = record.checked && stringifyJson(record.checked);
      return [
        record.allowed ? "allowed" : "refused",
        record.tool,
        checked,
        record.tables && `[${listSome(record.tables, 5)}]`,
        verdict,
        record.rule,
        record.grant,
        record.decision,
      ];
    }
    case "outcome":
      return ["outcome", record.tool, record.outcome, record.code, record.decision];
    case "tools":
      return ["visible", `[${listSome(record.tools, 5)}]`, record.grant];
    case "plan":
      return ["plan", record.tool, record.state, record.plan];
    case "approval":
    case "confirmation": {
      const word =
        record.verdict === "reject" ? "rejected" : record.kind === "approval" ? "approved" : "confirmed";
      return [word, record.tool, `by ${record.by}`, record.standing && "standing", record.plan];
    }
    case "approver":
      return [
        "approver",
        record.approver,
        record.key,
        record.endorsement && "replaces a key",
        `by ${record.by}`,
      ];
    case "artifact":
    case "artifact_read":
      return [record.kind === "artifact" ? "returned" : "fetched", record.grant, record.labels.join(", ")];
    case "request":
      return ["asked", `${record.from} to ${record.step}`, record.code, record.run, record.decision];
    case "anomaly":
      return ["anomaly", record.reason, record.suspended ? "suspended" : undefined, record.run];
    case "exchange":
      return ["exchanged", record.audience, `[${listSome(record.tools, 5)}]`, record.grant, record.token];
    case "redemption":
      return ["redeemed", record.tool, record.decision];
    case "token_revoked":
      return ["revoked", `token ${record.token}`, `by ${record.by}`];
    case "run_ended":
      return ["ended", record.run];
    case "revocation":
    case "restoration":
      return [
        record.kind === "revocation" ? "revoked" : "restored",
        `${record.target.kind} ${record.target.id}`,
        `by ${record.by}`,
      ];
    case "policy":
      return [
        "policy",
        record.policy,
        record.by && `applied by ${record.by}, ending ${record.ended} of the live grants`,
      ];
    case "key_rotation":
      return [
        "new key",
        record.key,
        record.compromised ? "earlier keys are void" : undefined,
        `by ${record.by}`,
      ];
    case "reseal":
      return ["resealed", `by ${record.by}`];
    case "move":
      return ["moved", "to PostgreSQL", `by ${record.by}`];
    case "recovery":
      return ["recovered", "from a backup", `by ${record.by}`];
    case "archive":
      return ["archived", `through block ${record.through}`, `by ${record.by}`];
    case "chain":
      return ["chain", record.chain];
    case "checkpoint":
      return ["signed", record.signed];
  }
}
