/** The backend of `open`: the broker and the gateway, called directly. */

import { attest, findPlan } from "../broker/approvals/decide.ts";
import { viewPlan } from "../broker/approvals/view.ts";
import type { IssuedGrant } from "../broker/broker.ts";
import type { Asker } from "../broker/delegations.ts";
import { confirmRequest, declineRequest, readRequest } from "../broker/requests.ts";
import { ConfigError, suggest } from "../config/problems.ts";
import { offerRequestTool, recordRequest } from "../deployment/capability-requests.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { Node } from "../deployment/node.ts";
import type { SiteOptions } from "../deployment/site.ts";
import { Rejection } from "../gateway/authenticate.ts";
import type { Client } from "../gateway/call.ts";
import type { Capability } from "../gateway/capability.ts";
import { IDEMPOTENCY_KEY } from "../gateway/idempotency.ts";
import { translate, translateDefinition } from "../mcp/translate.ts";
import { asObject, type Json, JsonDepthError, parseJson, stringifyJson } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import { REFUSAL_KEY, Refusal } from "../model/refusal.ts";
import { refusalMeta, refusalText } from "../model/refusal-result.ts";
import { RequestError } from "../model/request-error.ts";
import { toJson } from "../model/to-json.ts";
import { StoreError } from "../store/store.ts";
import { Cancellation, errorReply, type Reply } from "../upstreams/caller.ts";
import type { Access, Backend, Delegator } from "./backend.ts";
import { ConnectionError, RefusalError, resultOf } from "./errors.ts";

export interface OpenOptions<Name extends string = string> extends Omit<SiteOptions, "config"> {
  agent: Name;
}

export async function embeddedBackend(config: string, { agent, ...site }: OpenOptions): Promise<Backend> {
  const node = await Node.open({ ...site, config, functions: site.functions ?? {} });
  try {
    const { agents } = node.deployment.policy;
    if (!agents.has(agent))
      throw new ConfigError({
        cause: `There is no agent "${agent}".`,
        fix: suggest(String(agent), agents.keys()),
      });
    await node.deployment.surveyServers();
  } catch (error) {
    await node.close();
    throw error;
  }
  node.follow();
  return backendOn(node, agent);
}

function backendOn(node: Node, agent: string): Backend {
  let isClosed = false;

  function checkOpen(): void {
    if (isClosed) throw new ConnectionError("This Remit is closed.");
  }

  /** Holds a value to the limits that HTTP would. */
  function bounded(value: Json): Json {
    const { request_bytes, json_depth } = node.deployment.policy.limits;
    const text = stringifyJson(value);
    if (Buffer.byteLength(text) > request_bytes)
      throw new RequestError(
        "request_too_large",
        `The request is larger than ${request_bytes} bytes (limits.request_bytes).`,
      );
    return parseJson(text, json_depth);
  }

  function errorFor(thrown: unknown): unknown {
    if (thrown instanceof JsonDepthError) return new RequestError("invalid_request", thrown.message);
    const error = thrown instanceof StoreError ? node.deployment.gateway.refusalFor(thrown) : thrown;
    return error instanceof Refusal
      ? new RefusalError(refusalText(error), asObject(refusalMeta(error)[REFUSAL_KEY]))
      : error;
  }

  /** The caller gets a copy: a schema or a list in the answer may be the policy's own. */
  async function answer<Answer>(work: (deployment: Deployment) => Promise<Answer>): Promise<Answer> {
    checkOpen();
    try {
      return toJson((await node.serveCaughtUp(work)) ?? null) as Answer;
    } catch (error) {
      throw errorFor(error);
    }
  }

  function delegatorAs(askerOf: (deployment: Deployment) => Promise<Asker>): Delegator {
    return {
      delegate: (id, manifest, idempotencyKey) =>
        answer(async (deployment) => {
          const { delegations, authenticator } = deployment;
          const asker = await askerOf(deployment);
          const parent = await delegations.find(asker, id);
          // Ends a grant that the configuration no longer allows.
          await authenticator.load(parent);
          return delegations.delegate(asker, parent, { body: bounded(manifest), idempotencyKey });
        }),
      artifact: (child) =>
        answer(async (deployment) => deployment.delegations.read(await askerOf(deployment), child)),
    };
  }

  function access(grant: IssuedGrant): Access {
    const session = {};
    let loaded: Capability | undefined;

    const known = ({ policy }: Deployment): Capability | undefined =>
      loaded?.policy === policy ? loaded : undefined;

    async function load(deployment: Deployment): Promise<Capability> {
      const { delegations, authenticator, gateway } = deployment;
      const stored = await delegations.find({ agent }, grant.grant);
      const capability = await authenticator.load(stored).catch(async (error: unknown) => {
        throw error instanceof Refusal ? await gateway.reject(new Rejection(error, stored)) : error;
      });
      loaded = known(deployment) ?? capability;
      return loaded;
    }

    async function live(deployment: Deployment): Promise<Capability> {
      const capability = known(deployment) ?? (await load(deployment));
      const refusal = await deployment.gateway.checkLive(capability);
      if (refusal) throw refusal;
      return capability;
    }

    return {
      ...delegatorAs(async (deployment) => ({ agent, holds: (await live(deployment)).grant })),
      grant,
      list: () =>
        answer(async (deployment) =>
          deployment.gateway
            .listTools(await live(deployment))
            .map((tool) => translateDefinition(tool, false)),
        ),
      finish: (artifact) =>
        answer(async (deployment) =>
          deployment.delegations.finish((await live(deployment)).grant, bounded(artifact)),
        ),
      async call(name, args, { idempotencyKey, signal }) {
        checkOpen();
        const cancellation = new Cancellation();
        const cancel = (): void => cancellation.cancel();
        signal?.addEventListener("abort", cancel);
        const send = async (deployment: Deployment): Promise<Reply | Refusal> => {
          const capability = known(deployment) ?? (await load(deployment));
          const tool = capability.policy.catalog.named(name);
          const meta = idempotencyKey === undefined ? undefined : { [IDEMPOTENCY_KEY]: idempotencyKey };
          const call = { name, tool, args: bounded(args ?? {}), meta };
          return deployment.gateway.call(capability, call, new Program(capability, session, cancellation));
        };
        try {
          const answered = await (known(node.deployment) && !node.lagging
            ? node.serve(send)
            : node.serveCaughtUp(send));
          if (!(answered instanceof Refusal)) return resultOf(translate(answered, "tools/call", {}, false));
          signal?.throwIfAborted();
          throw answered;
        } catch (error) {
          throw errorFor(error);
        } finally {
          signal?.removeEventListener("abort", cancel);
        }
      },
    };
  }

  const by = `agent:${agent}`;
  return {
    ...delegatorAs(async () => ({ agent })),
    start: (body, idempotencyKey) =>
      answer(({ broker }) => broker.startRun({ agent, body: bounded(body), idempotencyKey })),
    enter: (run, body, idempotencyKey) =>
      answer(({ broker }) => broker.enterStep(run, { agent, body: bounded(body), idempotencyKey })),
    renew: (run) => answer(({ broker }) => broker.renew(run, { agent, body: {} })),
    describe: (run) => answer(({ broker }) => broker.describeRun(agent, run)),
    end: (run) => answer(({ broker }) => broker.endRun(agent, run)),
    requestTool: (run) => answer((deployment) => offerRequestTool(deployment, agent, run)),
    request: (run, body) => answer((deployment) => recordRequest(deployment, agent, run, bounded(body))),
    plan: (id) => answer(async ({ plans }) => viewPlan(await findPlan(plans, id, agent))),
    confirm: (id, body) =>
      answer(async ({ plans }) => {
        const { hash } = readRequest(confirmRequest, body);
        return viewPlan(await attest(plans, id, agent, by, { verdict: "approve" }, hash));
      }),
    decline: (id, body) =>
      answer(async ({ plans }) =>
        viewPlan(
          await attest(plans, id, agent, by, { verdict: "reject", ...readRequest(declineRequest, body) }),
        ),
      ),
    access,
    close() {
      isClosed = true;
      return node.close();
    },
  };
}

/** The embedding program as a client. It takes neither notifications nor a server's questions. */
class Program implements Client {
  readonly stateless = false;
  readonly capabilities = {};
  readonly logLevel = undefined;

  constructor(
    readonly capability: Capability,
    readonly session: object,
    readonly cancellation: Cancellation,
  ) {}

  notify(): void {}

  async ask(method: string): Promise<Reply> {
    return errorReply(RPC_ERROR.methodNotFound, `This client does not serve ${method}.`);
  }
}
