import type { ToolDefinition } from "@langchain/core/language_models/base";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { sha256 } from "../../model/ids.ts";
import { canonicalJson } from "../../model/json.ts";
import { toJson } from "../../model/to-json.ts";
import { UpstreamError } from "../errors.ts";
import type { Run } from "../run.ts";
import type { ToolResult } from "../types.ts";
import { interruptUntilDecided } from "./approval-interrupt.ts";
import { awaitedPlan, hasImages, isDecided, outputOf, schemaOf, textOf } from "./for-model.ts";

/** A step, as one execution of a LangGraph node sees it. */
export class NodeStep {
  /** Calls made on the run itself get no key and raise no interrupt. */
  readonly run: Run;
  readonly #task: string;
  readonly #signal: AbortSignal | undefined;
  readonly #takenKeys = new Set<string>();
  readonly #calls: Promise<unknown>[] = [];
  #asking: Promise<unknown> = Promise.resolve();

  /** `task` is LangGraph's id for this visit to the node, which a replay keeps. */
  constructor(run: Run, task: string, signal?: AbortSignal) {
    this.run = run;
    this.#task = task;
    this.#signal = signal;
  }

  /** The step's tools, for a model's `bindTools`. */
  async tools(): Promise<ToolDefinition[]> {
    return (await this.run.tools()).map((tool) => ({
      type: "function",
      function: { name: tool.name, description: tool.description, parameters: schemaOf(tool) },
    }));
  }

  /** As `run.call`, but a replay gets the first result, and a need for approval interrupts the graph. */
  call(name: string, args: object = {}): Promise<ToolResult> {
    const call = this.#callOnce(name, toJson(args) as object);
    this.#calls.push(call);
    return call;
  }

  /** Makes a model's tool calls, in order. Unlike `ToolNode` it turns none away itself, so Remit records each. */
  async answer(message: BaseMessage | undefined): Promise<ToolMessage[]> {
    if (!AIMessage.isInstance(message)) throw new TypeError("answer takes a model's message.");
    const answers: ToolMessage[] = [];
    for (const { id = "", name, args } of message.tool_calls ?? []) {
      const { content, isError, refusal } = await outputOf(this.call(name, args));
      answers.push(
        new ToolMessage({
          tool_call_id: id,
          name,
          content: hasImages(content) ? content : textOf(content),
          status: isError ? "error" : "success",
          artifact: refusal && { refusal },
        }),
      );
    }
    return answers;
  }

  /** Resolves when every call made so far has ended. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#calls);
  }

  async #callOnce(name: string, args: object): Promise<ToolResult> {
    const idempotencyKey = this.#takeKey(name, args);
    try {
      return await this.#callWithApproval(name, args, idempotencyKey);
    } catch (error) {
      // With no answer from the server, a retry is the same call. Under a second key, a replay could send both.
      if (!(error instanceof UpstreamError)) this.#takenKeys.delete(idempotencyKey);
      throw error;
    }
  }

  async #callWithApproval(name: string, args: object, idempotencyKey: string): Promise<ToolResult> {
    const send = (): Promise<ToolResult> =>
      this.run.call(name, args, { idempotencyKey, signal: this.#signal });
    try {
      return await send();
    } catch (error) {
      const plan = awaitedPlan(error);
      if (!plan) throw error;
      // One at a time: LangGraph hands out answers by position, so one call may get another's.
      const asking = this.#asking.then(() => interruptUntilDecided(this.run, plan));
      this.#asking = asking.catch(() => {});
      if (!isDecided(await asking)) throw error;
      return send();
    }
  }

  /** By content, since calls may come in another order on replay. Equal calls are numbered. */
  #takeKey(name: string, args: object): string {
    const call = sha256(canonicalJson([this.#task, name, args]));
    for (let repeat = 0; ; repeat++) {
      const key = `${call}/${repeat}`;
      if (this.#takenKeys.has(key)) continue;
      this.#takenKeys.add(key);
      return key;
    }
  }
}
