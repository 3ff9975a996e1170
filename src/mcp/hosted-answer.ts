import type { HostedRun } from "../deployment/hosted-run.ts";
import { Refusal } from "../model/refusal.ts";
import { StoreError } from "../store/store.ts";
import { answer } from "./methods.ts";
import type { Answer, McpRequest } from "./request.ts";

/** Answers under the run's latest grant. */
export async function answerInRun(
  run: HostedRun,
  request: Omit<McpRequest, "capability">,
  method: string,
): Promise<Answer> {
  try {
    for (let capability = await run.current(); ; ) {
      const answered = await answer({ ...request, capability }, method);
      if (!(answered instanceof Refusal && answered.concernsToken)) return answered;
      // The grant was renewed under the request, perhaps by another client of the same run. Nothing was sent.
      const newer = await run.current();
      if (newer.grant.id === capability.grant.id) return answered;
      capability = newer;
    }
  } catch (error) {
    if (error instanceof StoreError) return request.door.deployment.gateway.refusalFor(error);
    throw error;
  }
}
