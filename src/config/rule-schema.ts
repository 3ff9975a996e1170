/** `allow`, as a step and a request for a narrower grant both write it. */
import * as z from "zod";
import { count, duration, money, name, numeric, oneOrMore, positiveCount, scalar, text } from "./values.ts";

const values = z.union([scalar, z.array(scalar).min(1)]);
const numberOrInput = z.union([numeric, z.string().startsWith("$input.", "a number or $input.NAME")]);

const conditions = z.strictObject({
  equals: values.optional().describe("A value, a list of values, $input.NAME, $user.id or $user.tenant."),
  min: numberOrInput.optional(),
  max: numberOrInput.optional(),
  under: oneOrMore(text)
    .optional()
    .describe("A folder, relative to this file. Symbolic links are resolved first."),
  host: oneOrMore(text).optional().describe("The host of an http(s) URL: example.com or *.example.com."),
  domain: oneOrMore(text).optional().describe("The domain of every mail address in the value."),
  relative_path: z.literal(true).optional().describe("No dot segments, encoded or not, and no ? or #."),
  pattern: text.optional().describe("An RE2 expression that the whole value must match."),
  within: z
    .strictObject({ from: text.optional(), to: text.optional(), last: duration(36_500).optional() })
    .optional()
    .describe("A time range: RFC 3339 dates or times, or the last so many days."),
  optional: z.boolean().optional().describe("The argument may be left out."),
});

export const constraint = z.union([...values.options, conditions]).meta({ id: "constraint" });

export const approval = z.union([
  z
    .enum(["none", "confirm", "once"])
    .describe("once: like confirm, and the answer holds for the rest of the run."),
  z.strictObject({
    by: z.array(name).min(1).optional().describe("Roles that may approve. Default: the run's user."),
    count: positiveCount.optional().describe("How many different people must approve."),
    not_requester: z.boolean().optional().describe("The run's own user cannot approve."),
    above: money.optional().describe("Ask only when the call spends more than this."),
    ttl: duration(30).optional().describe("How long a plan waits."),
    standing: z
      .union([z.literal(false), z.strictObject({ ttl: duration(7), calls: positiveCount })])
      .optional()
      .describe(
        "The most that a standing approval may cover. Default: 8h and 100 calls for a write, none if irreversible.",
      ),
  }),
]);

export const tablePattern = z
  .string()
  .regex(/^[^.*]+\.(\*|[^.*]+)$/, "schema.table or schema.*, as in public.orders");

const tableName = z.string().regex(/^[^.*]+\.[^.*]+$/, "schema.table, as in public.orders");

const rule = z.strictObject({
  args: z
    .record(text, constraint)
    .optional()
    .describe("Constraints by argument. A dotted name reaches into objects."),
  free: z.array(text).optional().describe("Optional arguments of a write that stay allowed beside `args`."),
  fields: z.array(text).min(1).optional().describe("The only result fields that the caller sees."),
  view: z
    .enum(["discover", "summary", "full"])
    .optional()
    .describe("Of the tool's objects: only their ids, their type's summary, or all."),
  tables: z
    .array(tablePattern)
    .optional()
    .describe("On a postgres server: the tables and views that may be read, as schema.table or schema.*."),
  scan: positiveCount
    .optional()
    .describe("On a postgres server: the most rows that the database may expect a query to scan."),
  rows: positiveCount.optional().describe("Lists in the result are cut to this length."),
  bytes: positiveCount.optional().describe("A larger result is withheld."),
  calls: count.optional().describe("Calls of each tool in this step, over the whole run."),
  ttl: duration(1).optional().describe("How long after the grant's issue the tool can be called."),
  approval: approval.optional(),
  preview: z.literal("only").optional().describe("Return the plan, and never execute."),
  plan: z
    .string()
    .startsWith("$input.", "$input.NAME")
    .optional()
    .describe("The call must be a plan that this input names."),
});

export const allowSchema = z.record(text, rule);

/** A step can also say when to ask a person. A request cannot, since `flow` allows more. */
export const stepAllowSchema = z
  .record(
    text,
    rule
      .extend({
        flow: approval
          .optional()
          .describe("Ask, instead of refusing, when the run holds a label that the tool does not accept."),
        columns: z
          .record(tableName, z.array(text).min(1))
          .optional()
          .describe("On a postgres server: by schema.table, the only columns that may be read."),
        where: z
          .record(tableName, z.record(text, values))
          .optional()
          .describe(
            "On a postgres server: by schema.table and column, what a row must hold: values, $input.NAME, $user.id or $user.tenant.",
          ),
        new_recipients: approval.optional().describe("Ask before the user's first message to a recipient."),
      })
      .meta({ id: "rule" }),
  )
  .describe("Rules by `server.tool`, or by a pattern that ends in *.");

export type ConditionsSpec = z.output<typeof conditions>;
export type ConstraintSpec = z.output<typeof constraint>;
export type ApprovalSpec = z.output<typeof approval>;
export type RuleSpec = z.output<typeof stepAllowSchema>[string];
export type AllowSpec = Record<string, RuleSpec>;
