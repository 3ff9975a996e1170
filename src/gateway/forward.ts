/** The step at which a call leaves Remit, and what a failure there means. */
import { asObject, isObject, type JsonObject } from "../model/json.ts";
import type { Outcome } from "../model/outcome.ts";
import { REFUSAL_KEY, Refusal } from "../model/refusal.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Caller, Reply } from "../upstreams/caller.ts";
import type { CallCredential } from "../upstreams/credential.ts";
import type { Channel, UpstreamFailure } from "../upstreams/upstream.ts";
import type { Call } from "./call.ts";
import { isInterim } from "./interim.ts";
import type { Ticket } from "./ticket.ts";

/** Keys of `_meta` that are addressed to Remit, describe the caller's connection to it, or could tie a call to another's task. */
const FOR_THIS_HOP =
  /^(?:remit\/|io\.modelcontextprotocol\/(?:protocolVersion|clientInfo|clientCapabilities|logLevel|related-task)$)/;

/** All of `_meta` that goes with an approved or sanitised call, since nobody has seen the rest. */
const PLUMBING = /^(?:progressToken|traceparent)$/;

const METHODS: Record<Tool["kind"], string> = {
  tool: "tools/call",
  resource: "resources/read",
  prompt: "prompts/get",
  ask: "",
};

export function forward(
  channel: Channel,
  { tool, args, requestState, approvals, released, permit }: Ticket,
  call: Call,
  caller: Caller,
  credential?: CallCredential,
): Promise<Reply> {
  const params: JsonObject =
    call.args === undefined ? {} : tool.kind === "tool" ? { name: tool.name, arguments: args } : { ...args };
  if (call.more) {
    // Each kind of revision has its own way to continue a call, which the other does not know.
    const foreign = channel.stateless ? { task: undefined } : { inputResponses: undefined };
    Object.assign(params, call.more, { requestState }, foreign);
  }
  const passed =
    call.meta &&
    Object.entries(call.meta).filter(([key]) =>
      approvals?.length || released?.length ? PLUMBING.test(key) : !FOR_THIS_HOP.test(key),
    );
  if (passed?.length) params._meta = Object.fromEntries(passed);
  if (credential?.meta) params._meta = { ...asObject(params._meta), ...credential.meta };
  return channel.request(methodOf(call, tool), params, caller, credential?.headers, permit);
}

export function methodOf(call: Call, tool: Tool): string {
  return call.method ?? METHODS[tool.kind];
}

/** Callers take a refusal to mean that nothing was sent, and may send again. So only Remit can make one. */
export function withoutRefusal(reply: Reply): Reply {
  const meta = reply.result?._meta;
  if (!isObject(meta) || meta[REFUSAL_KEY] === undefined) return reply;
  return { result: { ...reply.result, _meta: { ...meta, [REFUSAL_KEY]: undefined } } };
}

export function outcomeOf({ result }: Reply, call: Call): Outcome {
  return !result || result.isError === true ? "error" : isInterim(result, call) ? "continued" : "ok";
}

export function outcomeOfFailure(
  { delivery }: UpstreamFailure,
  { cancellation }: Pick<Caller, "cancellation">,
): Outcome {
  if (delivery === "unsent") return "not_sent";
  return cancellation.cancelled ? "cancelled" : delivery === "rejected" ? "error" : "unknown";
}

export function refusalForFailure(tool: Tool, failure: UpstreamFailure, mayHaveChanged: boolean): Refusal {
  const cause = `the server ${tool.server} ${failure.message}`;
  if (mayHaveChanged && failure.delivery === "unknown") {
    return new Refusal(
      "outcome_unknown",
      `${cause}. The call may have taken effect, and was not sent again. Find out before you repeat it.`,
    );
  }
  const retryAfterSeconds = failure.retryAfterMs && Math.ceil(failure.retryAfterMs / 1000);
  return new Refusal("upstream_unavailable", `${cause}.`, { reason: failure.message, retryAfterSeconds });
}
