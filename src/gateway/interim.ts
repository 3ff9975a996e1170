/** What happens to a result that is not yet the end of its call. */
import { asObject, type Json, type JsonObject } from "../model/json.ts";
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

/** By the member that marks an answer, the request that it answers. */
const ANSWER_MARKS = { model: "sampling/createMessage", action: "elicitation/create", roots: "roots/list" };

const answeredLater = async (): Promise<Reply> => ({ result: {} });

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

  const taskId = taskIdIn(result, call);
  const polled = call.more?.taskId ?? taskId;
  for (const [key, request] of Object.entries(asObject(result.inputRequests))) {
    if (polled !== undefined && !(await rounds.isNewQuestion(capability, polled, key))) continue;
    const { method, params } = asObject(request);
    // The client will answer in its next round; here the question is only admitted.
    const question = askCall(capability, tool.server, String(method), asObject(params), answeredLater);
    const admitted = await checkpoint.call(capability, question, client);
    if (admitted instanceof Refusal) return admitted;
    if (polled !== undefined) await rounds.noteQuestion(capability, polled, key);
  }

  if (result.resultType === "input_required") {
    return {
      result: {
        ...result,
        requestState: await rounds.suspend(capability, checked, ticket, record, result),
      },
    };
  }
  if (taskId !== undefined)
    await rounds.noteTask(capability, taskId, {
      tool: tool.id,
      decision: record.continues ?? record.decision,
    });
  return { result };
}

/**
 * A server need not remember what it asked, and may act on any answer that it gets. So an answer to no question is
 * admitted as its question would have been, or left out if it fits none. Throws a refusal.
 */
export async function admitAnswers(
  checkpoint: Checkpoint,
  rounds: Rounds,
  { capability, client, call, ticket }: Pick<Sent, "capability" | "client" | "call" | "ticket">,
): Promise<Call> {
  const taskId = call.more?.taskId;
  const kept: [string, Json | undefined][] = [];
  for (const [key, answer] of Object.entries(asObject(call.more?.inputResponses))) {
    const wasAsked =
      taskId === undefined
        ? ticket.asked?.includes(key)
        : !(await rounds.isNewQuestion(capability, taskId, key));
    const unasked = wasAsked ? [] : Object.entries(ANSWER_MARKS).filter(([mark]) => mark in asObject(answer));
    for (const [, method] of unasked) {
      const question = askCall(capability, ticket.tool.server, method, {}, answeredLater);
      const admitted = await checkpoint.call(capability, question, client);
      if (admitted instanceof Refusal) throw admitted;
    }
    if (wasAsked || unasked.length > 0) kept.push([key, answer]);
  }
  return { ...call, more: { ...call.more, inputResponses: Object.fromEntries(kept) } };
}

/** A stored first round holds the server's own state and unchecked questions, and a second handle would run it twice. */
export function checkReplayable({ result }: Reply): void {
  if (result?.resultType !== "input_required" && result?.inputRequests === undefined) return;
  throw new Refusal(
    "invalid_arguments",
    "the first call with this idempotency key asked for input. Continue that call, or use a new key.",
    { reason: "unfinished_call" },
  );
}
