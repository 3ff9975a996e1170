import { loadConfig } from "../../config/load.ts";
import { jsonSchemaOf, mainFileSchema } from "../../config/schema.ts";
import { prettyJson } from "../../model/json.ts";
import { Catalog } from "../../policy/catalog.ts";
import { cedar } from "../../policy/layers/cedar-files.ts";
import { cedarSchema } from "../../policy/layers/cedar-schema.ts";
import { type CommonOptions, print, usageError } from "../output.ts";

export async function schema(options: CommonOptions, kind: "yaml" | "cedar"): Promise<void> {
  if (kind === "yaml") {
    const json = jsonSchemaOf(mainFileSchema);
    return print(options, json, ...prettyJson(json).split("\n"));
  }
  const config = loadConfig(options.config);
  const json = cedarSchema(config.spec, new Catalog(config, new Map(), new Map()));
  const answer = cedar().schemaToText(json);
  if (answer.type === "failure")
    throw usageError(
      `Cedar cannot use this configuration's names: ${answer.errors[0]?.message}.`,
      "Rename the type or attribute.",
    );
  await print(options, json, ...answer.text.split("\n"));
}
