// Peak memory and time of `remit tighten` on journals of growing size. Usage: node bench/tighten.mjs [RECORDS…]
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { grantRecord } from "../dist/broker/grant-record.js";
import { loadConfig } from "../dist/config/load.js";
import { State } from "../dist/deployment/state.js";
import { newCallRecord, outcomeRecord } from "../dist/gateway/call-log.js";
import { newId } from "../dist/model/ids.js";
import { offlinePolicy } from "../dist/review/offline.js";

const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [100_000, 1_000_000];
const CALLS = ["get", "get", "get", "get", "get", "get", "note", "refund"];
const RECORDS_PER_RUN = 1 + 2 * CALLS.length;
const RUNS_PER_COMMIT = 4;
const CLI = join(import.meta.dirname, "../dist/cli/main.js");
const REPORT_PEAK = "data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))";
const CONFIG = `version: 1
name: bench
servers:
  shop:
    command: never-started
    tools:
      get: { effect: read }
      export: { effect: read }
      note: { effect: write }
      refund: { effect: write, spend: { arg: amount, currency: USD } }
roles: { customer: [shop.*] }
budgets:
  desk:
    writes: [{ run: 100 }, { hour: 100000, per: user }]
    spend: { USD: { run: 1000, day: 100000000 } }
agents:
  desk:
    budget: desk
    users: { asserted: true, roles: [customer] }
    steps:
      serve:
        allow:
          shop.*: {}
`;

delete process.env.REMIT_DATABASE_URL;

/** No run is ended, which is the hard case: nothing says when its counts can be dropped. */
async function fill(folder, records) {
  const policy = offlinePolicy(loadConfig(join(folder, "remit.yaml")));
  const state = await State.open(join(folder, "state"));
  const { grants, journal, settings } = state.store;
  await settings.registerPolicy(policy.version, policy.content, { kind: "policy", policy: policy.version });
  async function addRun(index) {
    const actor = { agent: "desk", user: `user-${index % 1000}`, step: "serve" };
    const scope = policy.scopeFor(actor, policy.step("desk", "serve"), {});
    const issuedAt = Date.now();
    const grant = {
      ...actor,
      id: newId("grt"),
      run: newId("run"),
      policy: policy.version,
      scopeHash: scope.hash,
      issuedAt,
      expiresAt: issuedAt + 300_000,
    };
    const run = { ...actor, id: grant.run, grant: grant.id, inputs: {}, startedAt: issuedAt };
    await grants.issue({ run, grant, scope, record: grantRecord(grant, scope, "start") });
    for (const name of CALLS) {
      const checked = name === "refund" ? { amount: index % 80 } : undefined;
      const call = {
        ...newCallRecord(grant, `shop.${name}`),
        allowed: true,
        arguments: "x".repeat(43),
        checked,
      };
      journal.appendSoon(call);
      journal.appendSoon(outcomeRecord(call, "ok", {}));
    }
  }
  for (let run = 0; run * RECORDS_PER_RUN < records; run += RUNS_PER_COMMIT)
    await Promise.all(Array.from({ length: RUNS_PER_COMMIT }, (_, offset) => addRun(run + offset)));
  await state.close();
}

function measure(folder) {
  const startedAt = performance.now();
  const { status, stdout } = spawnSync(
    process.execPath,
    ["--import", REPORT_PEAK, CLI, "tighten", "--json"],
    {
      cwd: folder,
      env: { ...process.env, REMIT_STATE: join(folder, "state") },
      stdio: ["ignore", "pipe", "inherit"],
      encoding: "utf8",
    },
  );
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  if (status !== 0) throw new Error(stdout);
  const [{ evidence, changes, replay }, peakKb] = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const work = `${changes.length} changes, ${replay.unchanged} calls replayed unchanged`;
  console.log(`${evidence.records} records: ${Math.round(peakKb / 1024)} MB, ${seconds} s (${work})`);
}

for (const records of SIZES) {
  const folder = mkdtempSync(join(tmpdir(), "remit-bench-"));
  try {
    writeFileSync(join(folder, "remit.yaml"), CONFIG);
    await fill(folder, records);
    measure(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
