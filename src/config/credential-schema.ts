/** The parts of remit.yaml that say where secrets come from, and as whom Remit calls a server. */
import * as z from "zod";
import { duration, section, text } from "./values.ts";

/** YamlFile keeps these as they were typed, so an editor must not mark 8080 or true. */
export const programText = z.string().meta({ type: ["string", "number", "boolean"] });

const secretSource = z.strictObject({
  env: text.optional().describe("A variable of Remit's environment."),
  file: text.optional().describe("A file, which no path argument can then read."),
  command: text.optional().describe("A program that prints the secret. It runs with no shell."),
  args: z.array(programText).optional(),
  timeout: duration(1).optional().describe("How long the program may take. Default: 10s."),
});

export const secrets = section(
  z.string().regex(/^[A-Za-z_]\w*$/, "a name of letters, digits and _"),
  secretSource,
).describe("Where ${NAME} looks first.");

const tokenRequest = z.strictObject({
  token_url: text.describe("The authorization server's token endpoint."),
  client_id: text,
  client_secret: text,
  client_auth: z.enum(["basic", "post"]).default("basic").describe("How the client's secret is sent."),
  scopes: z.array(text).min(1).optional(),
  resource: text.optional().describe("Default: the server's `url`, unless `audience` is given."),
  audience: text.optional(),
});

const tokenExchange = tokenRequest.extend({
  issuer: text
    .optional()
    .describe("Whose users' tokens go there: a name under identity.users. Default: the only one."),
  subject_token_type: z
    .enum(["access_token", "id_token", "jwt"])
    .default("access_token")
    .describe("What the user's token is."),
});

export const credentialKeys = {
  env: z.record(text, programText).optional().describe("${NAME} takes a secret."),
  headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "an HTTP header name"), programText).optional(),
  oauth: z
    .union([
      z.literal(true),
      z.strictObject({
        per: z.literal("user").optional().describe("Each user has a login of their own."),
        scopes: z.array(text).min(1).optional().describe("Default: those that the server asks for."),
        client_id: text.optional().describe("Default: Remit registers itself."),
        client_secret: text.optional(),
      }),
    ])
    .optional()
    .describe("The server needs `remit login`."),
  client_credentials: tokenRequest.optional().describe("Remit gets a token of its own."),
  token_exchange: tokenExchange
    .optional()
    .describe("Remit exchanges the token of the run's user (RFC 8693)."),
};

const credentials = z.strictObject(credentialKeys).meta({ id: "credentials" });

export const SIDES = ["reads", "writes"] as const;

export const sideKeys = {
  reads: credentials.optional().describe("Credentials for read tools, resources and prompts alone."),
  writes: credentials.optional().describe("Credentials for write and irreversible tools alone."),
};

export type Side = (typeof SIDES)[number];
export type CredentialSpec = z.output<typeof credentials>;
export type SecretSpec = z.output<typeof secretSource>;
export type TokenRequestSpec = z.output<typeof tokenRequest>;
