/** The backend of `open`: the broker and the gateway, called directly. */
import { attest, findPlan } from "../broker/approvals/decide.ts";
import { viewPlan } from "../broker/approvals/view.ts";
import type { IssuedGrant } from "../broker/broker.ts";
import type { Asker } from "../broker/delegations.ts";
import { confirmRequest, declineRequest, readRequest } from "../broker/requests.ts";
import { ConfigError, suggest } from "../config/problems.ts";
import { offerRequestTool, recordRequest } from "../deployment/capability-requests.ts";
import { Deployment } from "../deployment/deployment.ts";
import type { SiteOptions } from "../deployment/site.ts";
import { Rejection } from "../gateway/authenticate.ts";
import type { Client } from "../gateway/call.ts";
import type { Capability } from "../gateway/capability.ts";
import { IDEMPOTENCY_KEY } from "../gateway/idempotency.ts";
import { refusalMeta, refusalText } from "../mcp/messages.ts";
import { translate, translateDefinition } from "../mcp/translate.ts";
import { asObject, type Json, JsonDepthError, parseJson, stringifyJson } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import { REFUSAL_KEY, Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { toJson } from "../model/to-json.ts";
import { StoreError } from "../store/store.ts";
import { Cancellation, errorReply, type Reply } from "../upstreams/caller.ts";
import type { Access, Backend, Delegator } from "./backend.ts";
import { ConnectionError, RefusalError, resultOf } from "./errors.ts";

export interface OpenOptions<Name extends string = string> extends Omit<SiteOptions, "config"> {
  agent: Name;
}

const SURVEY_WAIT_MS = 5000;

export async function embeddedBackend(config: string, { agent, ...site }: OpenOptions): Promise<Backend> {
  const deployment = await Deployment.open({ ...site, config, functions: site.functions ?? {} });
  try {
    const { agents } = deployment.policy;
    if (!agents.has(agent))
      throw new ConfigError({
        cause: `There is no agent "${agent}".`,
        fix: suggest(String(agent), agents.keys()),
      });
    await deployment.surveyServers(SURVEY_WAIT_MS);
  } catch (error) {
    await deployment.close();
    throw error;
  }
  return backendOn(deployment, agent);
}

function backendOn(deployment: Deployment, agent: string): Backend {
  const { broker, delegations, authenticator, gateway, plans } = deployment;
  let isClosed = false;

  function checkOpen(): void {
    if (isClosed) throw new ConnectionError("This Remit is closed.");
  }

  /** Holds a value to the limits that HTTP would. */
  function bounded(value: Json): Json {
    const { request_bytes, json_depth } = deployment.policy.limits;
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
    const error = thrown instanceof StoreError ? gateway.refusalFor(thrown) : thrown;
    return error instanceof Refusal
      ? new RefusalError(refusalText(error), asObject(refusalMeta(error)[REFUSAL_KEY]))
      : error;
  }

  /** The caller gets a copy: a schema or a list in the answer may be the policy's own. */
  async function answer<Answer>(work: () => Promise<Answer>): Promise<Answer> {
    checkOpen();
    try {
      return toJson((await work()) ?? null) as Answer;
    } catch (error) {
      throw errorFor(error);
    }
  }

  function delegatorAs(askerOf: () => Promise<Asker>): Delegator {
    return {
      delegate: (id, manifest, idempotencyKey) =>
        answer(async () => {
          const asker = await askerOf();
          const parent = await delegations.find(asker, id);
          // Ends a grant that the configuration no longer allows.
          await authenticator.load(parent);
          return delegations.delegate(asker, parent, { body: bounded(manifest), idempotencyKey });
        }),
      artifact: (child) => answer(async () => delegations.read(await askerOf(), child)),
    };
  }

  function access(grant: IssuedGrant): Access {
    const session = {};
    let loaded: Capability | undefined;

    const known = (): Capability | undefined => (loaded?.policy === deployment.policy ? loaded : undefined);

    async function load(): Promise<Capability> {
      const stored = await delegations.find({ agent }, grant.grant);
      const capability = await authenticator.load(stored).catch(async (error: unknown) => {
        throw error instanceof Refusal ? await gateway.reject(new Rejection(error, stored)) : error;
      });
      loaded = known() ?? capability;
      return loaded;
    }

    async function live(): Promise<Capability> {
      const capability = known() ?? (await load());
      const refusal = await gateway.checkLive(capability);
      if (refusal) throw refusal;
      return capability;
    }

    return {
      ...delegatorAs(async () => ({ agent, holds: (await live()).grant })),
      grant,
      list: () =>
        answer(async () => gateway.listTools(await live()).map((tool) => translateDefinition(tool, false))),
      finish: (artifact) => answer(async () => delegations.finish((await live()).grant, bounded(artifact))),
      async call(name, args, { idempotencyKey, signal }) {
        checkOpen();
        const cancellation = new Cancellation();
        const cancel = (): void => cancellation.cancel();
        signal?.addEventListener("abort", cancel);
        try {
          const capability = known() ?? (await load());
          const tool = capability.policy.catalog.named(name);
          const meta = idempotencyKey === undefined ? undefined : { [IDEMPOTENCY_KEY]: idempotencyKey };
          const call = { name, tool, args: bounded(args ?? {}), meta };
          const answered = await gateway.call(
            capability,
            call,
            new Program(capability, session, cancellation),
          );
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
      answer(() => broker.startRun({ agent, body: bounded(body), idempotencyKey })),
    enter: (run, body, idempotencyKey) =>
      answer(() => broker.enterStep(run, { agent, body: bounded(body), idempotencyKey })),
    renew: (run) => answer(() => broker.renew(run, { agent, body: {} })),
    describe: (run) => answer(() => broker.describeRun(agent, run)),
    end: (run) => answer(() => broker.endRun(agent, run)),
    requestTool: (run) => answer(() => offerRequestTool(deployment, agent, run)),
    request: (run, body) => answer(() => recordRequest(deployment, agent, run, bounded(body))),
    plan: (id) => answer(async () => viewPlan(await findPlan(plans, id, agent))),
    confirm: (id, body) =>
      answer(async () => {
        const { hash } = readRequest(confirmRequest, body);
        return viewPlan(await attest(plans, id, agent, by, { verdict: "approve" }, hash));
      }),
    decline: (id, body) =>
      answer(async () =>
        viewPlan(
          await attest(plans, id, agent, by, { verdict: "reject", ...readRequest(declineRequest, body) }),
        ),
      ),
    access,
    close() {
      isClosed = true;
      return deployment.close();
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
