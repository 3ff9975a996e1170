/** A call that needs further rounds, or becomes a task, belongs to its step. It is checked each time, and counts once. */
import { type Claim, claimFor } from "../broker/once.ts";
import { lineageOf } from "../model/grant.ts";
import { newId } from "../model/ids.ts";
import { asObject, type Json, type JsonObject, parseJson, stringifyJson } from "../model/json.ts";
import type { CallRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import type { Once, Store } from "../store/store.ts";
import type { Call } from "./call.ts";
import type { Capability } from "./capability.ts";
import type { Checked, Ticket } from "./ticket.ts";

const MOST_ROUNDS = 32;

interface Round {
  decision: string;
  round: number;
  /** As they were sent, with any previewed ids. */
  args: JsonObject;
  /** The server's own state, which the caller never holds. */
  requestState?: Json;
  asked: string[];
  /** Labels that were no obstacle to the first round, or that it brought. */
  released: string[];
}

export interface TaskOrigin {
  tool: string;
  decision: string;
}

function claimOf({ grant }: Capability, key: string, request?: unknown): Claim {
  return claimFor(lineageOf(grant), key, request) as Claim;
}

export function taskIdIn(result: JsonObject, call: Call): Json | undefined {
  return result.resultType === "task"
    ? result.taskId
    : call.more?.task === undefined
      ? undefined
      : asObject(result.task).taskId;
}

export class Rounds {
  constructor(private readonly store: Store) {}

  /** Returns the handle that the caller must bring back. */
  async suspend(
    capability: Capability,
    { tool, args }: Checked,
    ticket: Ticket,
    record: CallRecord,
    { requestState, inputRequests }: JsonObject,
  ): Promise<string> {
    const round: Round = {
      decision: record.continues ?? record.decision,
      round: (ticket.round ?? 0) + 1,
      args: ticket.args,
      asked: Object.keys(asObject(inputRequests)),
      requestState,
      released: [...(ticket.released ?? []), ...(record.labels ?? [])],
    };
    const handle = newId("rnd");
    await this.store.calls.keep({
      ...claimOf(capability, handle, [tool.id, args]),
      reply: stringifyJson(round),
    });
    return handle;
  }

  /** A handle is good once, for the same call in the same step. Otherwise one charge could run a write many times. */
  async resume(capability: Capability, checked: Checked, handle: Json, record: CallRecord): Promise<Ticket> {
    const claim = claimOf(capability, String(handle), [checked.tool.id, checked.args]);
    const use: Once = { ...claimOf(capability, `used:${handle}`), reply: "" };
    const stored = await this.store.grants.recall(claim.key);
    if (stored?.fingerprint !== claim.fingerprint || (await this.store.grants.recall(use.key))) {
      throw new Refusal(
        "invalid_arguments",
        "this requestState was not issued for this call in this step, or is used up.",
        { reason: "request_state" },
      );
    }
    const { decision, round, args, requestState, asked, released } = parseJson(
      stored.reply,
    ) as unknown as Round;
    if (round > MOST_ROUNDS)
      throw new Refusal("budget_exceeded", `a call has at most ${MOST_ROUNDS} rounds.`, { reason: "rounds" });
    record.continues = decision;
    return {
      ...checked,
      args,
      charges: [],
      counted: undefined,
      changes: checked.tool.effect !== "read",
      once: use,
      released,
      round,
      requestState,
      asked,
    };
  }

  noteTask(capability: Capability, taskId: Json, origin: TaskOrigin): Promise<void> {
    return this.store.calls.keep({ ...claimOf(capability, `task:${taskId}`), reply: stringifyJson(origin) });
  }

  async originOf(capability: Capability, taskId: Json | undefined): Promise<TaskOrigin | undefined> {
    const stored = await this.store.grants.recall(claimOf(capability, `task:${taskId}`).key);
    return stored && JSON.parse(stored.reply);
  }

  /** A task repeats its open questions at each poll. True the first time that one is seen. */
  async isNewQuestion(capability: Capability, taskId: Json, key: string): Promise<boolean> {
    return !(await this.store.grants.recall(claimOf(capability, `question:${taskId}:${key}`).key));
  }

  noteQuestion(capability: Capability, taskId: Json, key: string): Promise<void> {
    return this.store.calls.keep({ ...claimOf(capability, `question:${taskId}:${key}`), reply: "" });
  }
}
