/** From a bearer token or a client assertion to someone with rights in the API. */
import type { WorkloadSpec } from "../../config/identity-schema.ts";
import type { ConfigSpec } from "../../config/schema.ts";
import { sha256 } from "../../model/ids.ts";
import { canonicalJson, own } from "../../model/json.ts";
import { Refusal } from "../../model/refusal.ts";
import { RequestError } from "../../model/request-error.ts";
import { now } from "../../store/clock.ts";
import type { Store } from "../../store/store.ts";
import type { Right, Tokens } from "../tokens.ts";
import type { KeySets } from "./key-sets.ts";
import { claimedIssuer, invalidToken, verifyOutside, wrongClaim } from "./outside-token.ts";
import type { Users } from "./users.ts";

export interface Caller {
  /** An agent's, or a person's. */
  name: string;
  rights: Right[];
  /** It sees and touches nothing of another. */
  tenant?: string;
}

interface Workload {
  agent: string;
  spec: WorkloadSpec;
}

const LONGEST_ASSERTION_SECONDS = 600;

export class Callers {
  readonly #workloads: Workload[];

  constructor(
    private readonly spec: ConfigSpec,
    private readonly store: Store,
    private readonly tokens: Tokens,
    private readonly users: Users,
    private readonly keys: KeySets,
    /** Undefined only where nothing listens, and so nothing asks. */
    private readonly url: () => string | undefined,
  ) {
    this.#workloads = Object.entries(spec.agents).flatMap(([agent, { orchestrator }]) =>
      (orchestrator?.workloads ?? []).map((workload) => ({ agent, spec: workload })),
    );
  }

  /** `agent` chooses among the agents that one workload may run. */
  async identify(token: string, agent?: string): Promise<Caller> {
    const caller = await this.#identify(token, agent);
    if (agent !== undefined && caller.name !== agent)
      throw new RequestError("forbidden", "This credential is not for the agent that the request names.");
    return caller;
  }

  async #identify(token: string, agent: string | undefined): Promise<Caller> {
    const issuer = claimedIssuer(token);
    if (issuer !== undefined && issuer !== this.tokens.issuer) {
      if (own(this.spec.agents, issuer)) return this.#byAssertion(token, issuer);
      const workloads = this.#workloads.filter(({ spec }) => spec.issuer === issuer);
      const givesRights = Object.values(this.spec.identity.users).some(
        (spec) => spec.issuer === issuer && spec.rights,
      );
      if (workloads.length > 0) {
        return this.#byWorkload(token, workloads, agent).catch((error: unknown) => {
          if (givesRights && error instanceof Refusal) return this.#byLogin(token);
          throw error;
        });
      }
      if (givesRights) return this.#byLogin(token);
    }
    const { role, name, tenant } = await this.tokens.verifyCredential(token);
    return { name, rights: [role], tenant };
  }

  async #byLogin(token: string): Promise<Caller> {
    const { user, rights, tenant } = await this.users.withRights(token);
    if ((await this.store.grants.revocations()).some(({ kind, id }) => kind === "user" && id === user))
      throw new RequestError("revoked", `The user ${user} is revoked.`);
    const listed = own(this.spec.users, user)?.tenant ?? tenant;
    if (listed !== (tenant ?? listed)) throw wrongClaim("tenant");
    return { name: user, rights, tenant: listed };
  }

  async #byWorkload(token: string, workloads: Workload[], agent: string | undefined): Promise<Caller> {
    const tried = await Promise.allSettled(workloads.map((workload) => this.#match(token, workload)));
    const matches = tried.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
    const chosen = matches.find(({ name }) => name === agent) ?? matches[0];
    if (!chosen) throw (tried[0] as PromiseRejectedResult).reason;
    if (agent === undefined && matches.some(({ name }) => name !== chosen.name))
      throw new RequestError(
        "invalid_request",
        "This workload runs several agents. Name one in Remit-Agent.",
      );
    return chosen;
  }

  async #match(token: string, { agent, spec }: Workload): Promise<Caller> {
    const { issuer, audience = String(this.url()), subject, tenant } = spec;
    const { claims } = await verifyOutside(token, this.keys.of(spec), { issuer, audience });
    if (subject.endsWith("*") ? !claims.sub.startsWith(subject.slice(0, -1)) : claims.sub !== subject)
      throw wrongClaim("sub");
    for (const [claim, value] of Object.entries(spec.claims))
      if (claims[claim] !== value) throw wrongClaim(claim);
    return { name: agent, rights: ["agent"], tenant };
  }

  /** RFC 7523. */
  async #byAssertion(assertion: string, agent: string): Promise<Caller> {
    const { jwks, keys } = this.spec.agents[agent]?.orchestrator ?? {};
    if (!jwks && !keys) throw wrongClaim("iss");
    const { claims } = await verifyOutside(assertion, this.keys.of({ issuer: agent, jwks, keys }), {
      issuer: agent,
      subject: agent,
      audience: [String(this.url()), `${this.url()}/oauth/token`],
      requiredClaims: ["jti"],
    });
    // Any other addressee could use it here.
    if ([claims.aud].flat().length > 1) throw wrongClaim("aud");
    if (claims.exp > now() / 1000 + LONGEST_ASSERTION_SECONDS)
      throw invalidToken("wrong_exp", `an assertion may live ${LONGEST_ASSERTION_SECONDS} seconds at most.`);
    const id = sha256(canonicalJson([agent, claims.jti]));
    const { kind } = await this.store.calls.admit({
      grants: [],
      charges: [],
      once: { key: `assertion:${id}`, fingerprint: "", reply: "" },
      durable: true,
      record: { kind: "assertion", agent, assertion: id },
    });
    if (kind !== "admitted") throw invalidToken("replayed", "this assertion was already used.");
    return { name: agent, rights: ["agent"] };
  }
}
