import type { Config } from "../../config/load.ts";
import { LAYERS } from "../../config/policy-schema.ts";
import { ConfigError } from "../../config/problems.ts";
import type { Catalog } from "../catalog.ts";
import { readPolicies, validatePolicies } from "./cedar-files.ts";
import { CedarLayer } from "./cedar-layer.ts";
import { cedarSchema } from "./cedar-schema.ts";

export function compileLayers(config: Config, catalog: Catalog): CedarLayer[] {
  return LAYERS.flatMap((name) => {
    const files = config.policyFiles.filter(({ layer }) => layer === name);
    if (files.length === 0) return [];
    const place = config.placeOf(["policies", name]);
    const policies = files.flatMap((file) => readPolicies(file, Object.keys(config.spec.roles)));
    if (!policies.some(({ json }) => json.effect === "permit")) {
      const fix = "To refuse only what a `forbid` names, add: permit (principal, action, resource);";
      throw new ConfigError({
        ...place,
        cause: `The ${name} layer has no \`permit\`, so it would refuse every call.`,
        fix,
      });
    }
    validatePolicies(policies, cedarSchema(config.spec, catalog), {
      ...place,
      cause: "Cedar cannot use this configuration's names.",
      fix: "Rename the type or attribute.",
    });
    return new CedarLayer(name, policies, config.sourceOf(["policies", name]));
  });
}
