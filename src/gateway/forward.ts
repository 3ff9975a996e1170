/** The step at which a call leaves Remit, and what a failure there means. */

import type { JsonObject } from "../model/json.ts";
import type { Outcome } from "../model/outcome.ts";
import { Refusal } from "../model/refusal.ts";
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Channel, Exchange, Reply, UpstreamFailure } from "../upstreams/upstream.ts";

/** Keys of `_meta` that are addressed to Remit, or that describe the caller's connection to it. */
const FOR_THIS_HOP =
  /^(?:remit\/|io\.modelcontextprotocol\/(?:protocolVersion|clientInfo|clientCapabilities)$)/;

export function forward(
  channel: Channel,
  tool: Tool,
  permit: Permit,
  args: JsonObject,
  meta: JsonObject | undefined,
  exchange: Exchange,
): Promise<Reply> {
  if (permit.fields) {
    // A progress message is free text, which could quote a withheld field.
    const { notify } = exchange;
    exchange.notify = (method, { progressToken, progress, total }) =>
      notify(method, { progressToken, progress, total });
  }
  const passed = meta && Object.entries(meta).filter(([key]) => !FOR_THIS_HOP.test(key));
  const params = {
    name: tool.name,
    arguments: args,
    _meta: passed?.length ? Object.fromEntries(passed) : undefined,
  };
  return channel.request("tools/call", params, exchange);
}

export function outcomeOf(reply: Reply): Outcome {
  return reply.error || reply.result.isError === true ? "error" : "ok";
}

export function outcomeOfFailure({ delivery }: UpstreamFailure, exchange: Exchange): Outcome {
  if (delivery === "unsent") return "not_sent";
  return exchange.cancelled ? "cancelled" : delivery === "rejected" ? "error" : "unknown";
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
