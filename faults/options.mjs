import { randomInt } from "node:crypto";
import { Command, Option } from "commander";
import { count } from "../bench/options.mjs";
import { FAULTS } from "./faults.mjs";
import { SAFEGUARDS } from "./safeguards.mjs";

const LONG_FAULTS = 550;
const SHORT_FAULTS = 30;

/** The trials that the command line asks for, and whether the stores take theirs at the same time. */
export function parseTrials() {
  const safeguards = Object.keys(SAFEGUARDS);
  const { store, seed, faults, without, short } = new Command("npm run faults --")
    .description("Checks Remit's guarantees on three nodes, while nodes, the store and the upstream fail.")
    .addOption(new Option("--store <name>", "only this store").choices(Object.keys(FAULTS)))
    .option("--seed <n>", "chooses the faults and the load (default: a new one)", count)
    .option(
      "--faults <n>",
      `in each trial (default: ${LONG_FAULTS}; ${SHORT_FAULTS} with --short or --without)`,
      count,
    )
    .addOption(
      new Option("--without <safeguard>", "remove it, and pass only if the checker notices").choices([
        ...safeguards,
        "each",
        "all",
      ]),
    )
    .addOption(new Option("--short", "a short trial, then one without all safeguards").conflicts("without"))
    .parse()
    .opts();
  const removals = { each: safeguards.map((name) => [name]), all: [safeguards] };
  const builds = without ? (removals[without] ?? [[without]]) : short ? [[], safeguards] : [[]];
  const common = {
    seed: seed ?? randomInt(1, 1_000_000),
    faults: faults ?? (short || without ? SHORT_FAULTS : LONG_FAULTS),
  };
  const trials = (store ? [store] : Object.keys(FAULTS)).flatMap((name) =>
    builds.map((removed) => ({ ...common, store: name, without: removed })),
  );
  return { trials, sideBySide: short && !store };
}
