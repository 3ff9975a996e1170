import type { z } from "zod";
import { findPlan } from "../../broker/approvals/decide.ts";
import {
  exportPlan,
  exportSchema,
  keyListSchema,
  listKeys,
  verifyExport,
} from "../../broker/approvals/export.ts";
import { ConfigError } from "../../config/problems.ts";
import { readTextFile } from "../../config/text-file.ts";
import { validate } from "../../config/validate.ts";
import { describePlan } from "../../model/describe-plan.ts";
import { type Json, parseJson, prettyJson } from "../../model/json.ts";
import type { PlanContent } from "../../model/plan.ts";
import { messageOf } from "../../model/text.ts";
import { type CommonOptions, EXIT, print } from "../output.ts";
import { withPlans, withState } from "../with-state.ts";

export async function exportApproval(options: CommonOptions, id: string): Promise<void> {
  const exported = exportPlan(await withPlans(options, (book) => findPlan(book, id)));
  await print(options, exported, ...prettyJson(exported).split("\n"));
}

export async function verifyApproval(
  options: CommonOptions & { keys?: string },
  file: string,
): Promise<void> {
  const exported = readJsonFile(file, exportSchema, "`remit approvals export`");
  const keys =
    options.keys === undefined
      ? listKeys(await withState(options, ({ store }) => store.approvers.all()))
      : readJsonFile(options.keys, keyListSchema, "`remit approvers list --json`");
  const decisions = await verifyExport(exported, keys);
  const lines = decisions.map(
    ({ by, verdict, time, key }) =>
      `Valid signature: ${by} decided to ${verdict} at ${time}, with the key ${key}.`,
  );
  await print(
    options,
    { hash: exported.hash, decisions },
    ...describePlan(exported.plan as unknown as PlanContent),
    ...lines,
  );
  if (decisions.some(({ verdict }) => verdict === "reject")) process.exitCode = EXIT.finding;
}

function readJsonFile<Schema extends z.ZodType>(
  file: string,
  schema: Schema,
  maker: string,
): z.output<Schema> {
  const refuse = (cause: string): never => {
    throw new ConfigError({ file, cause, fix: `Give a file that ${maker} wrote.` });
  };
  const text = readTextFile(file) ?? refuse("There is no such file.");
  let data: Json;
  try {
    data = parseJson(text, 1024);
  } catch (error) {
    return refuse(`This is not JSON: ${messageOf(error)}`);
  }
  return validate(schema, data, (_path, cause) => refuse(cause)) as z.output<Schema>;
}
