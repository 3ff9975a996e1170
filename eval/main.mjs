// `npm run eval`: see docs/evaluation.md.
import { evaluate } from "./harness/evaluate.mjs";
import { tables } from "./harness/report.mjs";

for (const [heading, table] of Object.entries(tables(await evaluate())))
  console.log(`## ${heading}\n\n${table}\n`);
