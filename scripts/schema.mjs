// Writes the JSON Schemas for editors from the schemas that Remit itself checks files against.
import { writeFileSync } from "node:fs";
import { includedFileSchema, jsonSchemaOf, mainFileSchema } from "../dist/config/schema.js";

for (const [name, schema] of Object.entries({ remit: mainFileSchema, include: includedFileSchema })) {
  const file = new URL(`../schema/${name}.schema.json`, import.meta.url);
  writeFileSync(file, `${JSON.stringify(jsonSchemaOf(schema), null, 2)}\n`);
}
