/** `approval: confirm` in a hosted run: the user's own client asks the user, and attests the answer. */
import { setTimeout as sleep } from "node:timers/promises";
import { attest, findPlan } from "../broker/approvals/decide.ts";
import type { PlanBook } from "../broker/approvals/plan-book.ts";
import { impliedStanding } from "../model/approval.ts";
import { describePlan } from "../model/describe-plan.ts";
import { asObject, type Json, type JsonObject } from "../model/json.ts";
import type { Plan } from "../model/plan.ts";
import type { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { Cancellation } from "../upstreams/caller.ts";
import type { Answer } from "./request.ts";
import type { Exchange } from "./session.ts";

const QUESTION = "remit_confirm";
/** Clients give up on a call after a minute. The question stays open, and a later answer still counts. */
const WAIT_MS = 45_000;

export class Confirmations {
  /** Questions on screen, by plan. */
  readonly #open = new Map<string, Promise<boolean>>();

  constructor(private readonly book: PlanBook) {}

  /** Takes in the answer that a stateless client brings with its repeat of a call. Undefined if this is no such repeat. */
  async takeAnswer(run: string, more: JsonObject | undefined): Promise<{ decided: boolean } | undefined> {
    const [question, id = "", hash] = String(more?.requestState).split(":");
    if (question !== QUESTION) return undefined;
    const plan = await this.book.store.plans.find(id);
    return {
      decided:
        plan?.content.run === run &&
        plan.hash === hash &&
        (await this.#attest(plan, asObject(more?.inputResponses)[QUESTION])),
    };
  }

  /** True if the user has decided, so that the call can be made again. Otherwise what the client is to get. */
  async ask(refusal: Refusal, exchange: Exchange, mayAsk: boolean): Promise<true | Answer> {
    const plan = await findPlan(this.book, refusal.details.plan ?? "");
    const { elicitation } = exchange.capabilities;
    const hasForms =
      elicitation !== undefined &&
      (asObject(elicitation).form !== undefined || asObject(elicitation).url === undefined);
    if (plan.state !== "pending") return refusal;
    if (!mayAsk || !hasForms || plan.rules.some(({ kind }) => kind !== "confirm"))
      return withCommand(refusal, plan);

    const params = {
      mode: "form",
      message: questionFor(plan),
      requestedSchema: { type: "object", properties: {} },
    };
    const id = plan.content.plan;
    if (exchange.stateless) {
      const inputRequests = { [QUESTION]: { method: "elicitation/create", params } };
      return {
        result: {
          resultType: "input_required",
          inputRequests,
          requestState: `${QUESTION}:${id}:${plan.hash}`,
        },
      };
    }
    const decided =
      this.#open.get(id) ??
      exchange
        .ask("elicitation/create", params, new Cancellation())
        .then(({ result }) => this.#attest(plan, result))
        .catch(() => false)
        .finally(() => this.#open.delete(id));
    this.#open.set(id, decided);
    return (
      (await Promise.race([decided, sleep(WAIT_MS, false, { ref: false })])) || withCommand(refusal, plan)
    );
  }

  /** Dismissing the question decides nothing. */
  async #attest({ content, hash }: Plan, response: Json | undefined): Promise<boolean> {
    const { action } = asObject(response);
    if (action !== "accept" && action !== "decline") return false;
    try {
      await attest(
        this.book,
        content.plan,
        content.agent,
        `client:${content.user}`,
        { verdict: action === "accept" ? "approve" : "reject" },
        hash,
      );
    } catch (error) {
      // The plan has ended meanwhile, and the call's next try will say how.
      if (!(error instanceof RequestError)) throw error;
    }
    return true;
  }
}

function questionFor({ content, rules, repeats }: Plan): string {
  return [
    impliedStanding(rules)
      ? `Allow ${content.tool} for the rest of this run, starting with this call?`
      : "Allow this one call?",
    ...(repeats ? ["The same call has already been sent once in this run."] : []),
    "",
    ...describePlan(content),
  ].join("\n");
}

function withCommand(refusal: Refusal, { content, rules }: Plan): Refusal {
  const signer = rules.some(({ by }) => by) ? "USER" : content.user;
  refusal.message += ` A person decides in a terminal, with: remit approve ${content.plan} --as ${signer}`;
  return refusal;
}
