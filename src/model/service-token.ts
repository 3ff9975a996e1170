/** A token for one tool service. The broker and `agent-remit/verify` both read it here. */
import { type CompactVerifyGetKey, compactVerify, errors } from "jose";
import { sha256 } from "./ids.ts";
import { asObject, canonicalJson, type JsonObject, parseJson } from "./json.ts";
import { Refusal } from "./refusal.ts";
import type { Permit } from "./scope.ts";

export const TOKEN_TYPE = "remit+jwt";
export const MAX_INLINE_SCOPE_BYTES = 4096;

/** Where the gateway puts a call's token: beside any other credential of the server's. */
export const CAPABILITY_HEADER = "remit-capability";
export const CAPABILITY_META = "remit/capability";

export interface ToolDetail extends Permit {
  type: "remit_tool";
  /** Budgets, labels or policies that the permit does not show apply too. */
  broker_only?: true;
}

export interface ServiceClaims {
  iss: string;
  aud: string;
  jti: string;
  sub: string;
  tenant?: string;
  agent: string;
  run: string;
  step: string;
  grant: string;
  /** The service's name in the configuration. */
  server: string;
  iat: number;
  exp: number;
  /** In a token that the gateway sends: the one call that it has admitted. */
  call?: { tool: string; arguments_sha256: string; decision: string };
  /** The rest are in an exchanged token. */
  authorization_details?: ToolDetail[] | [{ type: "remit_scope"; sha256: string }];
  /** When each permit's `ttl_ms` began. */
  granted_at_ms?: number;
  client_id?: string;
  act?: object;
  cnf?: { jkt: string };
}

export function argumentsHash(args: JsonObject): string {
  return sha256(canonicalJson(args));
}

export function invalidToken(fault: string, reason: string): Refusal {
  return new Refusal("token_invalid", `the capability ${fault}.`, { reason });
}

/** Checks the signature and the kind. Claims go through Remit's JSON module, so that a scope's numbers keep their digits. */
export async function readServiceToken(token: string, keys: CompactVerifyGetKey): Promise<ServiceClaims> {
  if (!token) throw invalidToken("is missing", "missing");
  const { payload, protectedHeader } = await compactVerify(token, keys, { algorithms: ["EdDSA"] }).catch(
    (error: unknown) => {
      throw error instanceof errors.JOSEError
        ? invalidToken("is not one that Remit signed", "bad_signature")
        : error;
    },
  );
  const claims =
    protectedHeader.typ === TOKEN_TYPE ? asObject(parseJson(Buffer.from(payload).toString())) : {};
  if (typeof claims.server !== "string")
    throw invalidToken("is not for a tool service. Exchange a grant for one at /oauth/token", "wrong_aud");
  return claims as unknown as ServiceClaims;
}

export function checkAudienceAndTime({ aud, exp }: ServiceClaims, audience: string, nowMs: number): void {
  if (aud !== audience) throw invalidToken("is for another audience", "wrong_aud");
  if (!(nowMs < exp * 1000)) throw new Refusal("token_expired", "the capability has expired.");
}

/** Holds a call to the one that the gateway's token names. */
export function checkNamedCall(
  named: NonNullable<ServiceClaims["call"]>,
  tool: string,
  args: JsonObject,
): void {
  if (named.tool !== tool)
    throw new Refusal("tool_not_granted", "the capability is for another tool.", { reason: "other_tool" });
  if (named.arguments_sha256 !== argumentsHash(args))
    throw new Refusal("argument_not_allowed", "the capability is for other arguments.", {
      reason: "other_arguments",
    });
}

export function alreadyRedeemed(): Refusal {
  return invalidToken("was already used", "replayed");
}

export function hashedScope({ authorization_details }: ServiceClaims): string | undefined {
  const first = authorization_details?.[0];
  return first?.type === "remit_scope" ? first.sha256 : undefined;
}

/** An exchanged token's permits. `textOf` finds a scope that travels as its hash. */
export async function detailsOf(
  claims: ServiceClaims,
  textOf: (hash: string) => Promise<string | undefined>,
): Promise<ToolDetail[]> {
  const hash = hashedScope(claims);
  if (hash === undefined) return (claims.authorization_details ?? []) as ToolDetail[];
  const text = await textOf(hash);
  if (text === undefined || sha256(text) !== hash)
    throw invalidToken("names a scope that cannot be found", "unknown_scope");
  return parseJson(text) as unknown as ToolDetail[];
}

export function notInToken(): Refusal {
  return new Refusal("tool_not_granted", "the capability does not grant this tool.", {
    reason: "not_in_token",
  });
}
