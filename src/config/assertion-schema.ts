/** What must stay true of the file. `remit check` fails where it is not. */
import * as z from "zod";
import { count, currency, money, name, oneOrMore, section, text } from "./values.ts";

const spans = <Amount extends z.ZodType>(amount: Amount) =>
  z.strictObject({ run: amount.optional(), day: amount.optional() });

export const assertionSchema = z.strictObject({
  agent: name.optional().describe("Default: every agent."),
  spends_at_most: section(currency, spans(money)).describe(
    "A currency that is left out may not be spent at all.",
  ),
  messages_at_most: spans(count).optional(),
  writes_at_most: spans(count).optional(),
  never_calls: oneOrMore(text).optional().describe("Tools, or patterns that end in *."),
  irreversible_needs_a_person: z.literal(true).optional(),
  label: name.optional(),
  never_reaches: oneOrMore(text)
    .optional()
    .describe("With `label`: `outside`, tools, or patterns that end in *."),
  unless_approved: z
    .boolean()
    .default(false)
    .describe("With `never_reaches`: a person's approval may let it through."),
});

export type AssertionSpec = z.output<typeof assertionSchema>;
