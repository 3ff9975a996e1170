/** From an issuer's token to a person. */
import type { JWTPayload } from "jose";
import type { ClaimPath, UserIssuerSpec } from "../../config/identity-schema.ts";
import { asObject, type Json, listOf, own } from "../../model/json.ts";
import type { Login } from "../../model/login.ts";
import { DAY_MS } from "../../model/time.ts";
import { issuerNamedIn } from "../../policy/identify.ts";
import { identifier } from "../requests.ts";
import { PEOPLES_RIGHTS, type Right } from "../tokens.ts";
import type { KeySets } from "./key-sets.ts";
import {
  checkAccessToken,
  claimedIssuer,
  invalidToken,
  type Verified,
  verifyOutside,
  wrongClaim,
} from "./outside-token.ts";

/** A user whose token was verified. It holds the token, and so is never stored or recorded as it is. */
export interface ProvenUser {
  user: string;
  tenant?: string;
  login: Login;
  scopes: string[];
  token: string;
  tokenExpiresAt: number;
}

export class Users {
  constructor(
    private readonly issuers: Record<string, UserIssuerSpec>,
    private readonly keys: KeySets,
  ) {}

  /** The `user_token` of an orchestrator: an ID token or an access token. */
  async fromOrchestrator(token: string): Promise<ProvenUser> {
    const [name, spec] = this.#issuerOf(token);
    return this.#read(name, spec, token, await this.#verify(token, spec, spec.audience));
  }

  async atResource(token: string, resource: string): Promise<ProvenUser> {
    const [name, spec] = this.#issuerOf(token);
    const verified = await this.#verify(token, spec, resource);
    checkAccessToken(verified);
    return this.#read(name, spec, token, verified);
  }

  async withRights(token: string): Promise<ProvenUser & { rights: Right[] }> {
    const [name, spec] = this.#issuerOf(token);
    const { rights } = spec;
    if (!rights) throw wrongClaim("aud");
    const verified = await this.#verify(token, spec, rights.audience);
    checkAccessToken(verified);
    // An orchestrator may have been given such a token.
    if ([verified.claims.aud].flat().includes(spec.audience)) throw wrongClaim("aud");
    const groups = groupsIn(verified.claims, spec);
    return {
      ...this.#read(name, spec, token, verified),
      rights: PEOPLES_RIGHTS.filter((right) => rights[right].some((group) => groups.includes(group))),
    };
  }

  #issuerOf(token: string): [string, UserIssuerSpec] {
    const claimed = claimedIssuer(token);
    const found = Object.entries(this.issuers).find(([, { issuer }]) => issuer === claimed);
    if (!found)
      throw invalidToken("wrong_iss", "the token is missing, or is not a JWT of a configured issuer.");
    return found;
  }

  #verify(token: string, spec: UserIssuerSpec, audience: string): Promise<Verified> {
    return verifyOutside(token, this.keys.of(spec), {
      issuer: spec.issuer,
      audience,
      requiredClaims: ["iat"],
    });
  }

  #read(issuer: string, spec: UserIssuerSpec, token: string, { claims }: Verified): ProvenUser {
    const subject = nameAt(claims, spec.claims.user);
    // At many issuers, people can type in any address.
    if (spec.claims.user === "email" && claims.email_verified !== true) throw wrongClaim("email_verified");
    if (!spec.prefix && issuerNamedIn(subject, this.issuers))
      throw invalidToken("wrong_user", "the token's user has a name that belongs to another issuer.");
    const attributes = Object.entries(spec.claims.attributes).flatMap(([attribute, path]) => {
      const value = valueAt(claims, path);
      return value === undefined || typeof value === "object" ? [] : [[attribute, String(value)]];
    });
    const issuedAt = (claims.iat as number) * 1000;
    const tokenExpiresAt = Math.floor(claims.exp * 1000);
    return {
      user: spec.prefix ? `${issuer}:${subject}` : subject,
      tenant: spec.claims.tenant ? nameAt(claims, spec.claims.tenant) : spec.tenant,
      login: {
        issuer,
        groups: groupsIn(claims, spec).filter((group) => own(spec.roles, group)),
        attributes: Object.fromEntries(attributes),
        issuedAt,
        holdsUntil: Math.floor(
          spec.hold ? issuedAt + spec.hold : Math.min(tokenExpiresAt, issuedAt + DAY_MS),
        ),
      },
      scopes: [claims.scope ?? claims.scp ?? []].flat().flatMap((scopes) => String(scopes).split(" ")),
      token,
      tokenExpiresAt,
    };
  }
}

function valueAt(claims: JWTPayload, path: ClaimPath): Json | undefined {
  return listOf(path).reduce<Json | undefined>((value, name) => own(asObject(value), name), claims as Json);
}

function nameAt(claims: JWTPayload, path: ClaimPath): string {
  const { data } = identifier.safeParse(valueAt(claims, path));
  if (data === undefined) throw wrongClaim(listOf(path).join("."));
  return data;
}

function groupsIn(claims: JWTPayload, { claims: { roles } }: UserIssuerSpec): string[] {
  return [roles && valueAt(claims, roles)].flat().filter((group) => typeof group === "string");
}
