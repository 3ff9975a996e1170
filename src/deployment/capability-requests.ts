/** A model's request for another step, in a run that has an orchestrator. Remit records it, and grants nothing. */
import { capabilityRequest, readRequest } from "../broker/requests.ts";
import type { Run } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import { canonicalJson, type JsonObject } from "../model/json.ts";
import { RequestError } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";
import type { Deployment } from "./deployment.ts";
import { requestToolFor } from "./step-request.ts";

export interface RecordedRequest {
  /** The id of the journal's record. */
  request: string;
  run: string;
  from: string;
  step: string;
  /** The model's own words, and no more to be trusted than they are. */
  reason: string;
}

async function liveRun({ broker }: Deployment, agent: string, runId: string): Promise<Run> {
  const run = await broker.ownRun(agent, runId);
  if (run.endedAt) throw new RequestError("run_ended", "This run has ended.");
  return run;
}

/** Steps with unset inputs are offered too, since the orchestrator can give those as it enters. */
export async function offerRequestTool(
  deployment: Deployment,
  agent: string,
  runId: string,
): Promise<{ tool?: JsonObject }> {
  const { policy } = deployment;
  const run = await liveRun(deployment, agent, runId);
  const usable = new Set(policy.reachableTools(run, run.step).map(({ id }) => id));
  const choices = policy.step(agent, run.step).next.map((name) => {
    const step = policy.step(agent, name);
    return { step, tools: [...step.rules.keys()].filter((tool) => usable.has(tool)) };
  });
  return choices.length > 0 ? { tool: requestToolFor(policy, choices) } : {};
}

export async function recordRequest(
  deployment: Deployment,
  agent: string,
  runId: string,
  body: unknown,
): Promise<RecordedRequest> {
  const { policy, evidence, site } = deployment;
  const { id: run, grant, user, step: from } = await liveRun(deployment, agent, runId);
  const { step, reason } = readRequest(capabilityRequest, body);
  const { next, source } = policy.step(agent, from);
  const follows = next.includes(step);
  const request = newId("dec");
  await site.state.store.journal.append({
    kind: "request",
    decision: request,
    run,
    grant,
    agent,
    user,
    from,
    step: policy.agent(agent).steps.has(step) ? step : `hash:${evidence.hash(canonicalJson(step))}`,
    reason_hash: evidence.hash(canonicalJson(reason)),
    code: follows ? undefined : "step_not_allowed",
  });
  if (follows) return { request, run, from, step, reason };
  const choices = next.length > 0 ? `Choose from: ${next.join(", ")}.` : "No step can.";
  throw new RequestError(
    "step_not_allowed",
    `"${shorten(step, 64)}" cannot follow ${from}. ${choices}`,
    source,
  );
}
