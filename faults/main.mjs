import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { cleanUp, defer } from "../bench/harness/cleanup.mjs";
import { POSTGRES_BIN } from "../test/support/cluster.mjs";
import { judge } from "./check/verdict.mjs";
import { parseTrials } from "./options.mjs";
import { runTrial } from "./trial.mjs";

const { trials, sideBySide } = parseTrials();
if (!POSTGRES_BIN && trials.some(({ store }) => store === "postgres")) {
  console.error("PostgreSQL is not installed. Install it, or add --store sqlite.");
  process.exit(2);
}
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => cleanUp().finally(() => process.exit(130)));

async function report(trial) {
  const { store, seed, without } = trial;
  console.log(`${store}, seed ${seed}${without.length > 0 ? `, without ${without.join(", ")}` : ""}`);
  const startedAt = performance.now();
  const { passed, lines } = judge(trial, await runTrial(trial).finally(cleanUp));
  for (const line of lines) console.log(`  ${line}`);
  console.log(
    `  ${passed ? "Passed" : "FAILED"} in ${Math.round((performance.now() - startedAt) / 1000)} s.\n`,
  );
  if (!passed) process.exitCode = 1;
}

/** A trial waits between its faults, and the other store can use that time. */
async function reportFromOwnProcess(store) {
  const child = spawn(process.execPath, [...process.argv.slice(1), "--store", store], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  defer(() => child.kill());
  const [printed, [status]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  process.stdout.write(printed);
  if (status !== 0) process.exitCode = 1;
}

if (sideBySide) await Promise.all([...new Set(trials.map(({ store }) => store))].map(reportFromOwnProcess));
else for (const trial of trials) await report(trial);
