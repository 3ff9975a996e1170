/** The parts of remit.yaml that describe `http` and `fetch` servers. */
import * as z from "zod";
import type { JsonObject } from "../model/json.ts";
import { HTTP_METHODS } from "../model/operation.ts";
import { hostPattern, positiveCount, text } from "./values.ts";

const jsonSchema = z.record(z.string(), z.unknown()) as unknown as z.ZodType<JsonObject>;

export const requestSchema = z.strictObject({
  method: z.enum(HTTP_METHODS),
  path: text.describe("Follows the base URL. {name} stands for one of `params`."),
  description: text.optional().describe("Tells a model what the tool does."),
  params: z.record(text, jsonSchema).default({}).describe("A JSON Schema for each {name} in the path."),
  query: z.record(text, jsonSchema).default({}).describe("A JSON Schema for each query parameter."),
  body: jsonSchema.optional().describe("The JSON Schema of the argument `body`, which is sent as JSON."),
  required: z.array(text).default([]).describe("Names in `query`, or `body`, that a call must give."),
});

const ipOrCidr = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]);
const addressRange = z
  .string()
  .refine((written) => ipOrCidr.safeParse(written).success, "an IP address, or a range such as 10.20.0.0/16");

export const httpKeys = {
  http: text.optional().describe("The base URL of an HTTP API."),
  openapi: text.optional().describe("For http: an OpenAPI 3 file, for the tools that have no `request`."),
  redirects: z
    .array(hostPattern)
    .optional()
    .describe("For http: other hosts to which a read may be redirected, without the credential."),
  fetch: z
    .strictObject({
      destinations: z.array(hostPattern).min(1).describe("The hosts. A budget gives each its rate."),
      trusted: z.boolean().default(false).describe("true: results do not carry the label `untrusted`."),
    })
    .optional()
    .describe("The server has one tool, `fetch`, which gets a URL."),
  private_addresses: z
    .array(addressRange)
    .optional()
    .describe("For http and fetch: addresses that are not public, and that a name may resolve to."),
  response_bytes: positiveCount
    .optional()
    .describe("For http and fetch: the largest body, after decompression. Default: 4 MiB."),
};
