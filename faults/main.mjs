import { cleanUp } from "../bench/harness/cleanup.mjs";
import { POSTGRES_BIN } from "../test/support/cluster.mjs";
import { judge } from "./check/verdict.mjs";
import { parseTrials } from "./options.mjs";
import { runTrial } from "./trial.mjs";

const trials = parseTrials();
if (!POSTGRES_BIN && trials.some(({ store }) => store === "postgres")) {
  console.error("PostgreSQL is not installed. Install it, or add --store sqlite.");
  process.exit(2);
}
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => cleanUp().finally(() => process.exit(130)));

for (const trial of trials) {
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
