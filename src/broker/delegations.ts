import { bindingsOf, type Grant, type Inputs, lineageOf } from "../model/grant.ts";
import { type Json, parseJson, stringifyJson } from "../model/json.ts";
import { labelHolders } from "../model/labels.ts";
import { RequestError, superseded } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";
import type { Policy } from "../policy/policy.ts";
import type { Step } from "../policy/workflow.ts";
import type { Store } from "../store/store.ts";
import type { Broker, IssuedGrant, Petition } from "./broker.ts";
import { childGrant } from "./child-grant.ts";
import { grantRecord } from "./grant-record.ts";
import { claimFor, earlierReply } from "./once.ts";
import { manifestRequest, readRequest } from "./requests.ts";
import { Sanitised } from "./sanitised.ts";
import type { Scopes } from "./scopes.ts";
import { TOKEN_PREFIX } from "./tokens.ts";

/** Who asks about a grant: an agent's orchestrator or, with `holds`, whoever has that live grant's token. */
export interface Asker {
  agent: string;
  holds?: Grant;
}

export interface ArtifactView {
  grant: string;
  objective: string;
  done_when?: string;
  /** Whoever gets this now holds these. */
  labels: string[];
  artifact: Json;
}

/** Sub-agents: their grants, and the artifacts with which they end. */
export class Delegations {
  constructor(
    private readonly store: Store,
    private readonly broker: Broker,
    private readonly scopes: Scopes,
    private readonly policy: () => Policy,
  ) {}

  /** The grant, if it is this agent's. Another agent's looks like none. */
  async find({ agent }: Asker, id: string): Promise<Grant> {
    const grant = await this.store.grants.grant(id);
    if (grant?.agent !== agent || grant.approval)
      throw new RequestError("not_found", `There is no grant ${shorten(id, 64)}.`);
    return grant;
  }

  async delegate(
    asker: Asker,
    parent: Grant,
    { body, idempotencyKey }: Omit<Petition, "agent">,
  ): Promise<IssuedGrant> {
    const policy = this.policy();
    const { run, agent, user, step } = parent;
    return this.broker.recordingRefusal({ run, grant: parent.id, agent, user, step }, async () => {
      if (asker.holds && asker.holds.id !== parent.id)
        throw new RequestError("forbidden", "This token belongs to another grant.");
      const manifest = readRequest(manifestRequest, body);
      if (manifest.isolate && asker.holds)
        throw new RequestError(
          "forbidden",
          "Only the orchestrator, with the agent's credential, can isolate a sub-agent.",
        );
      const claim = claimFor(`${parent.id}:${asker.holds ? "token" : "agent"}`, idempotencyKey, body);
      const earlier = await earlierReply(this.store.grants, claim);
      if (earlier) return this.broker.present(earlier);

      const inputs = bindingsOf(await this.broker.ownRun(agent, run));
      const { grant, scope } = childGrant(
        policy,
        parent,
        (await this.scopes.get(parent.scopeHash)).permits,
        asker.holds ? inputsUsedBy(policy.step(agent, step), inputs) : inputs,
        manifest,
      );
      const mostLive = policy.limits.sub_agents;
      const record = grantRecord(grant, scope, "delegation", policy.step(agent, step).source);
      const once = claim && { ...claim, reply: grant.id };
      const verdict = await this.store.delegations.delegate({
        parent: parent.id,
        grant,
        scope,
        mostLive,
        once,
        record,
      });
      if (verdict.kind === "superseded") throw superseded();
      if (verdict.kind === "parent_ended")
        throw new RequestError("revoked", `The parent's grant has ended: ${verdict.why}.`);
      if (verdict.kind === "too_many")
        throw new RequestError(
          "delegation_not_allowed",
          `This run already has ${mostLive} live sub-agents (limits.sub_agents).`,
        );
      return this.broker.present(
        (verdict.kind === "overtaken" && (await earlierReply(this.store.grants, claim))) || grant.id,
      );
    });
  }

  /** The child's result. Its grant ends, with everything below it. */
  async finish(child: Grant, artifact: Json): Promise<void> {
    if (!child.delegation) throw new RequestError("forbidden", "Only a sub-agent returns an artifact.");
    const content = stringifyJson(artifact);
    if (content.includes(TOKEN_PREFIX))
      throw new RequestError("invalid_request", "An artifact cannot hold a Remit token.");
    const sanitised = new Sanitised(this.store, child.run);
    // A label that a call adds from here on is of data that the child did not yet have.
    const held = await this.store.calls.labels(labelHolders(child));
    const isClean = await Promise.all(held.map(({ label }) => sanitised.has(label, artifact)));
    const labels = held.filter(
      ({ label }, index) => !isClean[index] && held.findIndex((first) => first.label === label) === index,
    );
    const record = {
      kind: "artifact",
      ...subjectsOf(child),
      labels: labels.map(({ label }) => label),
    } as const;
    if (!(await this.store.delegations.finish(child, { content, labels }, record)))
      throw new RequestError("conflict", "This grant has already ended.");
  }

  /** The labels reach the parent before the artifact does, whoever fetches it. */
  async read(asker: Asker, id: string): Promise<ArtifactView> {
    const child = await this.find(asker, id);
    const { delegation } = child;
    const parent = delegation && {
      ...child,
      delegation: { ...delegation, links: delegation.links.slice(0, -1) },
    };
    if (!parent || (asker.holds && lineageOf(asker.holds) !== lineageOf(parent))) {
      throw new RequestError("not_found", `${shorten(id, 64)} is not a sub-agent of this grant.`);
    }
    const artifact = await this.store.delegations.artifact(id);
    if (!artifact) throw new RequestError("not_found", "This sub-agent has returned no artifact.");
    const labels = artifact.labels.map(({ label }) => label);
    const record = {
      kind: "artifact_read",
      ...subjectsOf(child),
      labels,
      by: asker.holds?.id ?? `agent:${asker.agent}`,
    } as const;
    await this.store.delegations.handOver(labelHolders(parent).at(-1) as string, artifact, record);
    return {
      grant: id,
      objective: delegation.objective,
      done_when: delegation.done_when,
      labels,
      artifact: parseJson(artifact.content),
    };
  }
}

/** A model writes the manifest, and can read the child's token. It must not learn another step's inputs that way. */
function inputsUsedBy({ references }: Step, inputs: Inputs): Inputs {
  return Object.fromEntries(Object.entries(inputs).filter(([name]) => references.includes(`$input.${name}`)));
}

function subjectsOf({ id, run, agent, user }: Grant): {
  grant: string;
  run: string;
  agent: string;
  user: string;
} {
  return { grant: id, run, agent, user };
}
