// Takes safeguards out of a temporary copy of dist/. The product has no switch for any of them.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { projectFile } from "../bench/harness/processes.mjs";

const inSqliteAdmission = (from, to) => ({ file: "store/sqlite/admit.js", from, to });
const inPostgresFunctions = (from, to) => ({ file: "store/postgres/functions.js", from, to });
const sendWhenTheStoreFails = {
  file: "gateway/dispatch.js",
  from: "await this.store.calls.admit(",
  to: 'await ((admission) => this.store.calls.admit(admission).catch(() => ({ kind: "admitted", atMs: now() })))(',
};
const hideUnknownOutcomes = { file: "gateway/forward.js", from: "if (mayHaveChanged &&", to: "if (false &&" };

/** Each is named after the check that must notice its absence. */
export const SAFEGUARDS = {
  budget: {
    sqlite: {
      file: "store/sqlite/ledger.js",
      from: "used + added + charge.amount >",
      to: "added + charge.amount >",
    },
    postgres: inPostgresFunctions("before[slot] + added[slot] +", "added[slot] +"),
  },
  window: {
    sqlite: {
      file: "store/sqlite/ledger.js",
      from: "leavesWindowAt(windowMs, this.nowMs)",
      to: "this.nowMs",
    },
    postgres: inPostgresFunctions(" AND leaves_at <= at_ms", ""),
  },
  record: { sqlite: sendWhenTheStoreFails, postgres: sendWhenTheStoreFails },
  approval: {
    sqlite: inSqliteAdmission("if (plan && !database.get(", "if (false && !database.get("),
    postgres: inPostgresFunctions("IF ruling = 'a' AND item ? 'plan' THEN", "IF FALSE THEN"),
  },
  labels: {
    sqlite: inSqliteAdmission("const accepts = flow?.accepts;", "const accepts = undefined;"),
    postgres: inPostgresFunctions("IF ruling = 'a' AND item ? 'accepts' THEN", "IF FALSE THEN"),
  },
  revocation: {
    sqlite: inSqliteAdmission("!standing.ended && ", ""),
    postgres: inPostgresFunctions("g.id AND ended IS NULL", "g.id"),
  },
  idempotency: {
    sqlite: inSqliteAdmission("if (once && database.get(", "if (false && database.get("),
    postgres: inPostgresFunctions("IF ruling = 'a' AND item ? 'once' THEN", "IF FALSE THEN"),
  },
  journal: {
    sqlite: {
      file: "store/sqlite/commits.js",
      from: "head = appendBlock(",
      to: "head = this.#head = appendBlock(",
    },
    postgres: inPostgresFunctions("IF head.length = 1 AND chain_id <> 'root' THEN", "IF FALSE THEN"),
  },
  answers: { sqlite: hideUnknownOutcomes, postgres: hideUnknownOutcomes },
};

/** Returns the copy's command. With no names it is only a copy, which a build during the run cannot disturb. */
export function buildWithout(names, store, folder) {
  cpSync(projectFile("dist"), join(folder, "dist"), {
    recursive: true,
    filter: (path) => !path.endsWith(".d.ts"),
  });
  for (const name of ["package.json", "node_modules"]) symlinkSync(projectFile(name), join(folder, name));
  for (const name of names) {
    const { file, from, to } = SAFEGUARDS[name][store];
    const path = join(folder, "dist", file);
    const parts = readFileSync(path, "utf8").split(from);
    if (parts.length !== 2)
      throw new Error(
        `The patch for "${name}" no longer applies: dist/${file} has \`${from}\` ${parts.length - 1} times, not once. Update faults/safeguards.mjs.`,
      );
    writeFileSync(path, parts.join(to));
  }
  return join(folder, "dist/cli/main.js");
}
