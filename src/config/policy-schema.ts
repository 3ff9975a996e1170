/** The keys for objects, and for the policies that decide on them. */
import * as z from "zod";
import { duration, name, scalar, section, text } from "./values.ts";

export const LAYERS = ["user", "agent", "tool"] as const;
export type LayerName = (typeof LAYERS)[number];

export const identifier = z
  .string()
  .regex(/^[A-Za-z_]\w{0,63}$/, "a name of ASCII letters, digits and _ that starts with a letter");

const attribute = z.union([
  text.transform((field) => ({ field, type: "string" as const, optional: false })),
  z.strictObject({
    field: text,
    type: z.enum(["string", "integer", "boolean", "strings"]).default("string"),
    optional: z
      .boolean()
      .default(false)
      .describe("Without this, an object that lacks the attribute is refused."),
  }),
]);

export const objectType = z.strictObject({
  lookup: z
    .strictObject({
      tool: text.describe("A declared read tool, as server.tool."),
      args: z.record(text, scalar).describe("Values, $id or $user.id."),
    })
    .optional(),
  attributes: section(identifier, attribute).describe(
    "Each is a field of the look-up's result, or $id. `tenant` must be the run's, and `id` the one asked for.",
  ),
  summary: z.array(text).min(1).optional().describe("The fields that `view: summary` shows."),
  cache: duration(1)
    .optional()
    .describe("How long reads may rely on a look-up. Default: 10s. A write always looks afresh."),
});

export const toolObjectKeys = {
  objects: section(
    text,
    z.union([
      identifier.transform((type) => ({ type, optional: false })),
      z.strictObject({ type: identifier, optional: z.boolean().default(false) }),
    ]),
  ).describe("The arguments that name objects, with their types."),
  finds: z
    .strictObject({
      type: identifier,
      in: text.optional().describe("The result's field that holds them. Default: the result itself."),
      id: text.optional().describe("The field of each that holds its id. Default: each is an id."),
      beside: z
        .array(text)
        .default([])
        .describe(
          "Fields next to the list that are kept, such as a cursor. The rest could tell of hidden objects.",
        ),
    })
    .optional()
    .describe("Its result lists objects. The caller sees only those that the policies allow."),
  action: text.optional().describe("Its name for an outside decision point. Default: server.tool."),
  risk: z.enum(["low", "medium", "high"]).optional().describe("For policies. Default: by its effect."),
  public: z
    .boolean()
    .default(false)
    .describe("It reads public data, so that a last known good answer may do."),
};

const decisionPoint = z.strictObject({
  authzen: text.describe("The base URL of an OpenID AuthZEN decision point."),
  headers: z.record(text, z.string()).optional(),
  timeout: duration(1).optional().describe("After this the call is refused. Default: 2s."),
  last_known_good: duration(1)
    .optional()
    .describe("While it is down, its earlier yes holds this long, for public tools without labels."),
  masks: z
    .boolean()
    .default(false)
    .describe("It may demand masked fields. Tools are then listed without output schemas."),
});

const layer = z.array(z.union([text, decisionPoint])).default([]);

export const policies = z
  .strictObject({ user: layer, agent: layer, tool: layer })
  .prefault({})
  .describe("Cedar files and outside decision points that refine each layer. All must allow.");

export const environmentKeys = {
  environment: name
    .optional()
    .describe("Where this deployment's servers run, unless a server or an object says otherwise."),
  environments: z
    .array(name)
    .min(1)
    .default(["development", "staging", "production"])
    .describe("Any other is refused."),
};

export type ObjectTypeSpec = z.output<typeof objectType>;
export type AttributeSpec = z.output<typeof attribute>;
export type DecisionPointSpec = z.output<typeof decisionPoint>;
