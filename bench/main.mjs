import { availableParallelism, cpus } from "node:os";
import { cleanUp } from "./harness/cleanup.mjs";
import { parseOptions } from "./options.mjs";

const { scenarios, options } = parseOptions();

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => cleanUp().finally(() => process.exit(1)));
}

console.log(`Node.js ${process.version}, ${availableParallelism()} × ${cpus()[0]?.model}`);
console.log(`Medians of ${options.rounds} interleaved rounds of ${options.seconds} s`);

for (const name of scenarios) {
  const scenario = await import(`./scenarios/${name}.mjs`);
  try {
    await scenario.run(options);
  } catch (error) {
    console.error(`\n${name} failed: ${error.message}`);
    process.exitCode = 1;
  } finally {
    await cleanUp();
  }
}
