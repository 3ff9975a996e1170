import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { contenderNames } from "./contenders/index.mjs";

// A scenario is a file in scenarios/ that exports `run(options)`.
const scenarioNames = readdirSync(new URL("scenarios", import.meta.url)).map((file) =>
  basename(file, ".mjs"),
);

function duration(text) {
  const seconds = Number(text);
  if (seconds > 0 && seconds <= 60) return seconds;
  throw new InvalidArgumentError("Give a number of seconds above 0 and at most 60.");
}

export function count(text) {
  const value = Number(text);
  if (Number.isSafeInteger(value) && value > 0) return value;
  throw new InvalidArgumentError("Give a whole number above 0.");
}

function contenders(text) {
  const names = text.split(",");
  if (names.every((name) => contenderNames.includes(name))) return names;
  throw new InvalidArgumentError(`Choose from ${contenderNames.join(", ")}.`);
}

export function parseOptions() {
  const command = new Command("npm run bench --")
    .description("Times Remit beside other MCP relays, interleaved in one run.")
    .addArgument(new Argument("[scenario...]").choices(scenarioNames).default(["throughput", "latency"]))
    .option("--seconds <n>", "length of one round", duration, 1)
    .option("--rounds <n>", "timed rounds for each case", count, 5)
    .option("--warmup <n>", "untimed seconds for each case", duration, 2)
    .option("--callers <n>", "concurrent callers under load", count, 32)
    .option("--only <names>", "contenders to compare, comma-separated", contenders, contenderNames)
    .option("--tools <n>", "scale: tools in each grant; review: declared tools", count, 1000)
    .option("--grants <n>", "scale: live grants", count, 10_000)
    .option("--records <n>", "scale, window: calls made first, as history", count, 1_000_000)
    .option("--profile", "write a .cpuprofile of each Remit server to the current folder")
    .parse();
  return { scenarios: command.processedArgs[0], options: command.opts() };
}
