/** The shape of remit.yaml. The JSON Schema for editors is generated from it. */

import * as z from "zod";
import { DEFAULT_LIMITS } from "../model/limits.ts";
import { assertionSchema } from "./assertion-schema.ts";
import { credentialKeys, programText, secrets, sideKeys } from "./credential-schema.ts";
import { httpKeys, requestSchema } from "./http-schema.ts";
import { agentIdentityKeys, identity, publicUrl } from "./identity-schema.ts";
import { environmentKeys, identifier, objectType, policies, toolObjectKeys } from "./policy-schema.ts";
import { approval, constraint, stepAllowSchema } from "./rule-schema.ts";
import { anomaliesSchema, screenSchema } from "./screen-schema.ts";
import {
  count,
  currency,
  duration,
  hostPattern,
  money,
  name,
  oneOrMore,
  positiveCount,
  scalar,
  section,
  text,
} from "./values.ts";

const argumentNames = z.array(text).default([]);

const spend = z.strictObject({
  arg: text.optional().describe("The argument that holds the amount."),
  preview: text.optional().describe("The field of the preview's result that holds the amount."),
  amount: money.optional().describe("What every call costs."),
  currency: currency.optional(),
  currency_arg: text.optional().describe("The argument that names the currency."),
  unit: z.enum(["major", "minor"]).default("major").describe("minor: the amount is in cents or the like."),
});

const preview = z.strictObject({
  tool: text.optional().describe("A read tool of the same server that shows what the call would do."),
  args: z
    .record(text, scalar)
    .optional()
    .describe("Its arguments: values or $args.NAME. Default: those of the call that it takes."),
  dry_run: z
    .record(text, scalar)
    .optional()
    .describe("Instead of `tool`: the arguments that make the tool itself only report."),
  ids: text.optional().describe("The result's field that holds the ids of the objects."),
  versions: text.optional().describe("The result's field that holds their versions."),
  fields: z.array(text).min(1).optional().describe("The result's fields that describe the effect."),
  send: z
    .strictObject({ ids: text.optional(), versions: text.optional() })
    .default({})
    .describe("The arguments in which the previewed ids and versions are sent."),
});

const accepts = z
  .array(z.union([name, z.strictObject({ label: name, args: z.record(text, constraint) })]))
  .default([])
  .describe("Labelled data that may flow in: always, or where the arguments meet the constraints.");

const label = z.strictObject({
  guards: z
    .enum(["all", "outside", "writes"])
    .default("all")
    .describe(
      "Which tools must accept it: all but its own server's, those that reach outside parties, or those that write.",
    ),
  approval: approval.optional().describe("Ask, instead of refusing. once: for each destination."),
});

export const toolSchema = z.strictObject({
  effect: z.enum(["read", "write", "irreversible"]),
  request: requestSchema.optional().describe("For a tool of an http server: what it sends."),
  paths: argumentNames.describe("Arguments that are file paths."),
  urls: argumentNames.describe("Arguments that are URLs."),
  recipients: argumentNames.describe("Arguments that name who gets a message."),
  spend: oneOrMore(spend).optional(),
  filter: argumentNames.describe("Arguments that select objects by a condition. They need a preview."),
  preview: preview.optional(),
  labels: z
    .array(z.union([name, z.strictObject({ label: name, fields: z.array(text).min(1) })]))
    .default([])
    .describe("What its results, or some of their fields, carry."),
  accepts,
  open_world: z.boolean().default(false).describe("It reaches outside parties."),
  sanitises: z.array(name).default([]).describe("Its output is free of these labels."),
  ...toolObjectKeys,
});

const prefixPattern = text.regex(/^[^*]*\*?$/, "text with at most one *, at its end");

const server = z.strictObject({
  command: text.optional().describe("A program that speaks MCP over stdio."),
  args: z.array(programText).optional(),
  cwd: text
    .optional()
    .describe(
      "The program's working folder, or $workspace for the one that Remit is started in. Default: this file's folder.",
    ),
  isolation: z
    .enum(["user", "run", "shared"])
    .optional()
    .describe("Who shares one process or session. Default: user."),
  functions: z.literal(true).optional().describe("Its tools are functions, which a program gives to `open`."),
  url: text.optional().describe("A remote MCP endpoint."),
  postgres: text.optional().describe("A PostgreSQL connection URL, for a role that can only read."),
  search_path: z
    .array(text)
    .min(1)
    .optional()
    .describe("For postgres: the schemas in which unqualified names are found. Default: [public]."),
  allow_functions: z
    .array(z.string().regex(/^[^.*()]+(\.[^.*()]+)?$/, "function or schema.function"))
    .optional()
    .describe("For postgres: what queries may call beside the harmless built-in functions."),
  table_labels: z
    .record(
      z.string().regex(/^[^.*]+\.(\*|[^.*]+(\.[^.*]+)?)$/, "schema.*, schema.table or schema.table.column"),
      z.array(name),
    )
    .optional()
    .describe("For postgres: the labels that a query brings if it can reveal a table or a column."),
  changes: z
    .strictObject({ webhook: text, secret: text })
    .optional()
    .describe("For postgres: where propose_change sends a statement, signed as Standard Webhooks says."),
  ...httpKeys,
  ...credentialKeys,
  audience: text
    .optional()
    .describe("The service verifies Remit's capabilities, and knows itself by this name."),
  ...sideKeys,
  base: text.optional().describe("What relative path arguments start from. Default: the working folder."),
  prefix: z.boolean().default(true).describe("false lists tools under their own names."),
  timeout: duration(1)
    .optional()
    .describe("How long a call may go without an answer or progress. Default: 2m."),
  tools: section(text, toolSchema).describe("A tool that is not listed cannot be called."),
  labels: z.array(name).default([]).describe("What all its results carry."),
  accepts,
  environment: environmentKeys.environment,
  resources: z
    .array(prefixPattern)
    .default([])
    .describe("URIs, or prefixes that end in *. Granted as server.resource:URI."),
  prompts: z
    .array(prefixPattern)
    .default([])
    .describe("Names, or prefixes that end in *. Granted as server.prompt:NAME."),
  asks: z
    .array(z.enum(["sampling", "elicitation", "roots"]))
    .default([])
    .describe("What it may ask of a client. Granted as server.ask:NAME."),
});

function limitsOf<Amount extends z.ZodType>(amount: Amount) {
  const most = amount.optional();
  const per = z.enum(["user", "tenant"]).optional().describe("Count each user's or tenant's windows apart.");
  return oneOrMore(z.strictObject({ run: most, minute: most, hour: most, day: most, per }));
}

const countLimits = limitsOf(count).meta({ id: "limits" });

export const budgetSchema = z.strictObject({
  spend: section(currency, limitsOf(money)),
  messages: countLimits.optional().describe("One for each recipient."),
  writes: countLimits.optional().describe("Write and irreversible calls."),
  irreversible: countLimits.optional(),
  destinations: section(hostPattern, countLimits).describe("Calls by host."),
});

const scalarType = z.enum(["string", "integer", "number", "boolean"]);
const inputType = z.union([scalarType, z.tuple([scalarType])]);

const step = z.strictObject({
  ttl: duration(1).optional().describe("How long a grant for this step lives. Default: 5m."),
  delegate: z.boolean().default(false).describe("A grant for this step may start sub-agents."),
  allow: stepAllowSchema.nullish().transform((allow) => allow ?? {}),
  next: z.array(name).default([]),
  description: text.optional().describe("Tells a model, in a hosted run, what the step is for."),
  ask: z
    .boolean()
    .optional()
    .describe("Whether a hosted run asks its user before entering. Default: if the step adds writes."),
});

const agent = z.strictObject({
  budget: name.optional(),
  inputs: z.union([z.array(name), z.record(name, inputType)]).default([]),
  users: z
    .strictObject({ asserted: z.literal(true), roles: z.array(name) })
    .optional()
    .describe("The orchestrator names users who are not in this file."),
  ...agentIdentityKeys,
  dpop: z
    .boolean()
    .optional()
    .describe("Its tokens count only with a proof of their holder's key (RFC 9449)."),
  idle: duration(30).optional().describe("A hosted run ends after this long with no client. Default: 1h."),
  list: z
    .enum(["current", "reachable"])
    .default("current")
    .describe("reachable: a hosted run lists the tools of later steps too, for clients that list only once."),
  screen: screenSchema,
  anomalies: anomaliesSchema,
  start: name.optional().describe("May be left out where there is one step."),
  steps: z.record(name, step),
});

const noticeTarget = z.strictObject({
  webhook: text.optional().describe("A URL that gets Standard Webhooks messages."),
  secret: text.optional().describe("The webhook's signing secret: whsec_ and base64."),
  slack: text.optional().describe("A Slack incoming webhook's URL."),
});

const sections = {
  servers: section(name, server),
  objects: section(identifier, objectType).describe("Types of object, and how to learn about one."),
  labels: section(name, label).describe("How a label is enforced, where that is not the default."),
  roles: section(name, z.array(text)).describe("The tools that each role may use."),
  users: section(
    text,
    z.strictObject({
      roles: z.array(name).default([]),
      tenant: text.optional(),
      attributes: z.record(identifier, z.string()).optional().describe("For policies."),
    }),
  ),
  budgets: section(name, budgetSchema),
  agents: section(name, agent),
};

export const SECTIONS = Object.keys(sections) as (keyof typeof sections)[];

const limitSettings = Object.fromEntries(
  Object.entries(DEFAULT_LIMITS).map(([setting, value]) => [setting, positiveCount.default(value)]),
) as Record<keyof typeof DEFAULT_LIMITS, z.ZodDefault<z.ZodInt>>;

export const mainFileSchema = z.strictObject({
  version: z.literal(1),
  name: name.describe("Names the state folder."),
  url: publicUrl.optional().describe("Where clients reach Remit. Default: the address that it listens on."),
  include: z.array(text).default([]).describe("Files with more servers, roles, users, budgets or agents."),
  protect: z.array(text).default([]).describe("Further files and folders that no path argument may change."),
  limits: z
    .strictObject({
      ...limitSettings,
      json_depth: positiveCount.max(1000).default(DEFAULT_LIMITS.json_depth),
      sql_depth: positiveCount.max(1000).default(DEFAULT_LIMITS.sql_depth),
      tool_name_length: z.int().min(16).default(DEFAULT_LIMITS.tool_name_length),
    })
    .prefault({}),
  ...environmentKeys,
  policies,
  identity,
  secrets,
  assertions: z.array(assertionSchema).default([]).describe("What `remit check` must find true."),
  notify: section(name, noticeTarget).describe("Where to announce pending and decided plans, and anomalies."),
  ...sections,
});

export const includedFileSchema = z.strictObject({ version: z.literal(1).optional(), ...sections });

export type ConfigSpec = z.output<typeof mainFileSchema>;
export type ServerSpec = z.output<typeof server>;
export type ToolSpec = z.output<typeof toolSchema>;
export type PreviewSpec = z.output<typeof preview>;
export type SpendSpec = z.output<typeof spend>;
export type BudgetSpec = z.output<typeof budgetSchema>;
export type AgentSpec = z.output<typeof agent>;
export type StepSpec = z.output<typeof step>;
export type InputType = z.output<typeof inputType>;
export type Effect = ToolSpec["effect"];

export function jsonSchemaOf(schema: z.ZodType): object {
  return z.toJSONSchema(schema, { io: "input", target: "draft-7", unrepresentable: "any" });
}
