/** The parts of remit.yaml that say how callers prove who they are. */
import * as z from "zod";
import { isPrivateTransport } from "../model/hosts.ts";
import { identifier } from "./policy-schema.ts";
import { duration, name, section, text } from "./values.ts";

export const publicUrl = text
  .refine(
    (url) => /^https?:/.test(url) && URL.parse(url)?.origin === url.replace(/\/$/, ""),
    "an origin in lower case, without a path, such as https://remit.example.com",
  )
  .transform((url) => url.replace(/\/$/, ""));

const keyUrl = text.refine(isPrivateTransport, "an https URL, or an http URL on this machine");

const publicKey = z
  .looseObject({ kty: z.enum(["RSA", "EC", "OKP"]) })
  .refine((key) => key.d === undefined, "a public key, without its private part `d`");

const keySource = {
  jwks: keyUrl.optional().describe("Where the public keys are. Default: what the issuer's discovery names."),
  keys: z.array(publicKey).min(1).optional().describe("The public keys themselves, as JWKs."),
};

const claim = z
  .union([text, z.array(text).min(2)])
  .describe("A claim's name or, for a nested one, its path: [realm_access, roles].");
const groups = z.array(text).default([]);

const userIssuer = z.strictObject({
  issuer: keyUrl.describe("Exactly as in the tokens' `iss`."),
  ...keySource,
  audience: text.describe("What a `user_token` must be addressed to."),
  prefix: z.boolean().default(true).describe("false leaves this entry's name out of its users' names."),
  claims: z
    .strictObject({
      user: claim.default("sub"),
      roles: claim.optional(),
      tenant: claim.optional(),
      attributes: section(identifier, claim).describe("For policies."),
    })
    .prefault({ attributes: {} }),
  tenant: text.optional().describe("The tenant of all its users."),
  roles: section(text, z.array(name)).describe("The file's roles for each value of the roles claim."),
  default_roles: z.array(name).default([]).describe("Roles that all its users have."),
  hold: duration(7)
    .optional()
    .describe(
      "How long after its issue a token's claims hold in a run. Default: until it expires, 1d at most.",
    ),
  rights: z
    .strictObject({
      audience: text.describe("What an access token for these rights must be addressed to."),
      operator: groups,
      auditor: groups,
      approver: groups,
    })
    .optional()
    .describe("The values of the roles claim that give each right in the API."),
});

export const identity = z
  .strictObject({ users: section(name, userIssuer).describe("The issuers of users' tokens.") })
  .prefault({ users: {} });

const workload = z.strictObject({
  issuer: keyUrl,
  ...keySource,
  audience: text.optional().describe("Default: Remit's `url`."),
  subject: text.regex(/^[^*]+\*?$/, "a subject, or the start of one followed by *"),
  claims: section(text, z.union([z.string(), z.number(), z.boolean()])).describe("Each must be equal."),
  tenant: text.optional().describe("The only tenant that it may serve."),
});

export const agentIdentityKeys = {
  orchestrator: z
    .strictObject({
      workloads: z.array(workload).default([]).describe("Whose workload JWTs are this agent's credential."),
      jwks: keyUrl.optional().describe("Where the public keys for private_key_jwt are."),
      keys: keySource.keys,
    })
    .optional(),
  remote: z
    .union([
      z.boolean(),
      z.strictObject({
        scopes: z
          .array(text.regex(/^[!#-[\]-~]+$/, "an OAuth scope"))
          .describe("What a client asks for, and its token must have."),
      }),
    ])
    .default(false)
    .describe("Serve this agent to MCP clients at /mcp/NAME."),
};

export type UserIssuerSpec = z.output<typeof userIssuer>;
export type WorkloadSpec = z.output<typeof workload>;
export type ClaimPath = z.output<typeof claim>;
export type KeySource = Pick<WorkloadSpec, "issuer" | "jwks" | "keys">;
