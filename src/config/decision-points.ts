import type { Redactor } from "../model/secrets.ts";
import type { Config } from "./load.ts";
import { type DecisionPointSpec, LAYERS, type LayerName } from "./policy-schema.ts";
import { collectProblems } from "./problems.ts";
import { filler, type Variables } from "./variables.ts";

export interface DecisionPointTarget extends Omit<DecisionPointSpec, "authzen"> {
  layer: LayerName;
  url: URL;
  source: string;
}

export function resolveDecisionPoints(
  config: Config,
  variables: Variables,
  redactor: Redactor,
): DecisionPointTarget[] {
  return collectProblems(config.placeOf, (report) =>
    LAYERS.flatMap((layer) =>
      config.spec.policies[layer].flatMap((entry, index) => {
        if (typeof entry === "string") return [];
        const path = ["policies", layer, index];
        const fill = filler(path, variables, redactor, report);
        return {
          ...entry,
          layer,
          url: fill.url(entry.authzen, "authzen"),
          headers: fill.map(entry.headers, "headers"),
          source: config.sourceOf(path),
        };
      }),
    ),
  );
}
