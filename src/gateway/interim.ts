/** What happens to a result that is not yet the end of its call. */
import { asObject, type JsonObject } from "../model/json.ts";
import type { CallRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { Call, Client } from "./call.ts";
import type { Capability } from "./capability.ts";
import { askCall, type Checkpoint } from "./guarded-caller.ts";
import { type Rounds, taskIdIn } from "./rounds.ts";
import type { Checked, Ticket } from "./ticket.ts";

export interface Sent {
  capability: Capability;
  client: Client;
  call: Call;
  checked: Checked;
  ticket: Ticket;
  record: CallRecord;
}

export function isInterim(result: JsonObject, call: Call): boolean {
  return (
    result.resultType === "input_required" ||
    result.inputRequests !== undefined ||
    taskIdIn(result, call) !== undefined
  );
}

export async function holdInterim(
  checkpoint: Checkpoint,
  rounds: Rounds,
  sent: Sent,
  result: JsonObject,
): Promise<Reply | Refusal> {
  const { capability, client, call, checked, ticket, record } = sent;
  const { tool } = checked;
  if (!client.stateless && (result.resultType === "input_required" || result.resultType === "task")) {
    const needs =
      result.resultType === "task" ? "a task of the tasks extension" : "further input (input_required)";
    const refusal = new Refusal(
      "upstream_unavailable",
      `the server ${tool.server} answered with ${needs}, which cannot be translated for a client of a revision before 2026-07-28.`,
    );
    refusal.decision = record.decision;
    return refusal;
  }

  const polled = call.more?.taskId;
  for (const [key, request] of Object.entries(asObject(result.inputRequests))) {
    if (polled !== undefined && !(await rounds.isNewQuestion(capability, polled, key))) continue;
    const { method, params } = asObject(request);
    // The client will answer in its next round; here the question is only admitted.
    const question = askCall(capability, tool.server, String(method), asObject(params), async () => ({
      result: {},
    }));
    const admitted = await checkpoint.call(capability, question, client);
    if (admitted instanceof Refusal) return admitted;
    if (polled !== undefined) await rounds.noteQuestion(capability, polled, key);
  }

  if (result.resultType === "input_required") {
    return {
      result: {
        ...result,
        requestState: await rounds.suspend(capability, checked, ticket, record, result.requestState),
      },
    };
  }
  const taskId = taskIdIn(result, call);
  if (taskId !== undefined)
    await rounds.noteTask(capability, taskId, {
      tool: tool.id,
      decision: record.continues ?? record.decision,
    });
  return { result };
}
