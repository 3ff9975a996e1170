/** From a remote client's access token to its user's hosted run. */
import { LRUCache } from "lru-cache";
import type { ProvenUser } from "../broker/identity/users.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { HostedRun } from "../deployment/hosted-run.ts";
import { Rejection } from "../gateway/authenticate.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { MINUTE_MS } from "../model/time.ts";
import { now } from "../store/clock.ts";
import { HostedTools } from "./hosted-tools.ts";
import type { RemoteResource } from "./remote-resource.ts";
import type { Door } from "./request.ts";

export interface RemoteRun {
  run: HostedRun;
  door: Door;
}

/** Both caches only save work: the run is in the store, and any process can take it up. */
export class RemoteRuns {
  readonly #runs: LRUCache<string, Promise<RemoteRun>>;
  readonly #proven = new LRUCache<string, ProvenUser>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (_user, key) => 2 * key.length + 1024,
    ttl: MINUTE_MS,
  });

  constructor(private readonly door: Door) {
    this.#runs = new LRUCache({ max: door.deployment.policy.limits.sessions, updateAgeOnGet: true });
  }

  async enter(resource: RemoteResource, token: string): Promise<RemoteRun> {
    const proven = await this.#prove(this.door.deployment, resource, token);
    if (proven.login.holdsUntil <= now())
      throw new RequestError("login_expired", "The token was issued too long ago. Get a newer one.");
    const lacking = resource.scopes.filter((scope) => !proven.scopes.includes(scope));
    if (lacking.length > 0)
      throw new RequestError("insufficient_scope", `The token lacks the scope ${lacking.join(" ")}.`);
    const key = JSON.stringify([resource.agent, proven.user, proven.tenant]);
    const entered = await (this.#runs.get(key) ?? this.#attach(key, resource.agent, proven));
    entered.run.offerLogin(proven);
    return entered;
  }

  async #prove(
    { identities, gateway }: Deployment,
    { url }: RemoteResource,
    token: string,
  ): Promise<ProvenUser> {
    const key = `${url} ${token}`;
    const known = this.#proven.get(key);
    if (known && now() < known.tokenExpiresAt) return known;
    const proven = await identities.users.atResource(token, url).catch(async (error: unknown) => {
      throw error instanceof Refusal ? await gateway.reject(new Rejection(error)) : error;
    });
    this.#proven.set(key, proven);
    return proven;
  }

  #attach(key: string, agent: string, proven: ProvenUser): Promise<RemoteRun> {
    const { deployment } = this.door;
    const { user, tenant } = proven;
    const attached = HostedRun.attach(
      deployment,
      { agent, user, tenant, workspace: "remote", inputs: {} },
      proven,
    ).then((run) => ({ run, door: { ...this.door, host: new HostedTools(deployment, run) } }));
    // Attaching again is what ends a run that was left idle.
    this.#runs.set(key, attached, { ttl: deployment.policy.agent(agent).idleMs });
    attached.catch(() => this.#runs.delete(key));
    return attached;
  }
}
