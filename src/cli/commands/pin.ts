import { structuredPatch } from "diff";
import { type Pins, sameDefinition } from "../../config/lock.ts";
import { pinsFrom, readPins, rememberPins, writeLock } from "../../deployment/pins.ts";
import { openSite } from "../../deployment/site.ts";
import { type JsonObject, prettyJson } from "../../model/json.ts";
import { plural } from "../../model/text.ts";
import { Policy } from "../../policy/policy.ts";
import { UpstreamFailure } from "../../upstreams/upstream.ts";
import { askYesOrNo } from "../ask.ts";
import { importFunctions } from "../functions-module.ts";
import { type CommonOptions, EXIT, print } from "../output.ts";
import { type PersonOptions, personOf, userTokenFromEnvironment } from "../person.ts";

interface Change {
  tool: string;
  change: "added" | "changed" | "removed";
  diff: string[];
}

export async function pin(
  options: CommonOptions & PersonOptions & { check?: boolean; yes?: boolean; functions?: string },
): Promise<void> {
  const functions = options.functions === undefined ? undefined : await importFunctions(options.functions);
  const site = await openSite({
    ...options,
    functions,
    userTokenOf: userTokenFromEnvironment,
    log: () => {},
  });
  try {
    const { config, launches, state, upstreams } = site;
    const earlier = (await readPins(config, state.store.settings)) ?? new Map();
    const survey = await upstreams.survey(personOf(options, () => config));
    const pins = pinsFrom(config, survey, earlier);
    const changes = changesBetween(earlier, pins);
    const failures = [...survey].flatMap(([server, found]) =>
      found instanceof UpstreamFailure ? [found.describe(server)] : [],
    );
    if (!options.json)
      await print(
        {},
        undefined,
        ...failures,
        ...changes.flatMap(({ tool, change, diff }) => [`${tool}: ${change}`, ...diff, ""]),
      );

    // Rules that no longer fit the new definitions stop here, before anything is written.
    new Policy(config, launches, pins);
    const asks = changes.length > 0 && process.stdin.isTTY && !options.yes && !options.json;
    const accepted = !options.check && (!asks || (await askYesOrNo("Accept these definitions?")));
    if (accepted) {
      await rememberPins(pins, state.store.settings);
      writeLock(config, pins);
    }
    const summary =
      changes.length === 0
        ? "No tool has changed."
        : `${plural(changes.length, "change")} ${accepted ? "pinned" : "not pinned"}.`;
    const waits = accepted && changes.length > 0 && (await state.store.settings.get("applied"));
    const next = waits ? ["`remit apply` puts them in force."] : [];
    await print(options, { changes, failures, accepted }, summary, ...next);
    if (failures.length > 0 || (changes.length > 0 && !accepted)) process.exitCode = EXIT.finding;
  } finally {
    await site.close();
  }
}

function changesBetween(earlier: Pins, later: Pins): Change[] {
  const text = (definition: JsonObject | undefined): string =>
    definition ? `${prettyJson(definition)}\n` : "";
  return [...new Set([...earlier.keys(), ...later.keys()])].sort().flatMap((tool): Change[] => {
    const [before, after] = [earlier.get(tool), later.get(tool)];
    if (sameDefinition(before, after)) return [];
    const diff = after
      ? structuredPatch(tool, tool, text(before), text(after)).hunks.flatMap(({ lines }) => lines)
      : [];
    return [{ tool, change: !before ? "added" : after ? "changed" : "removed", diff }];
  });
}
