/** An outside decision point, asked through OpenID AuthZEN Authorization API 1.0. */
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { DecisionPointTarget } from "../../config/decision-points.ts";
import type { LayerName } from "../../config/policy-schema.ts";
import { messageOf, shorten } from "../../model/text.ts";
import { obligationsSchema } from "./obligations.ts";
import { contextOf, type Question, type Verdict } from "./question.ts";

const DEFAULT_TIMEOUT_MS = 2000;
const MAX_ANSWER_BYTES = 1024 * 1024;

const decisionSchema = z.object({
  decision: z.boolean(),
  context: z.object({ obligations: z.unknown().optional() }).nullish(),
});
type Decision = z.output<typeof decisionSchema>;

export class DecisionPoint {
  readonly name: LayerName;
  readonly #lastKnownGood: LRUCache<string, Verdict> | undefined;
  #dispatcher: import("undici").Dispatcher | undefined;

  constructor(private readonly target: DecisionPointTarget) {
    this.name = target.layer;
    this.#lastKnownGood = target.last_known_good
      ? new LRUCache({ max: 10_000, ttl: target.last_known_good })
      : undefined;
  }

  /** The questions differ only in their objects, and go in one request. */
  async decide(questions: Question[], decision: string): Promise<Verdict[]> {
    const keys = questions.map((question) =>
      this.#lastKnownGood && question.tool.spec.public ? keyOf(question) : undefined,
    );
    let decisions: Decision[];
    try {
      decisions = await this.#ask(questions, decision);
    } catch (error) {
      const note = `no answer: ${shorten(error instanceof z.ZodError || error instanceof SyntaxError ? "it is not an AuthZEN decision" : messageOf(error), 200)}`;
      return keys.map((key) => {
        const earlier = key && !(error instanceof Rebuff) && this.#lastKnownGood?.get(key);
        return earlier
          ? { ...earlier, note: "last known good" }
          : { allowed: false, rules: [this.target.source], note };
      });
    }
    return decisions.map((answer, index) => {
      const verdict = this.#verdictOf(answer);
      const key = keys[index];
      if (key) this.#lastKnownGood?.set(key, verdict.allowed ? verdict : undefined);
      return verdict;
    });
  }

  async close(): Promise<void> {
    await this.#dispatcher?.destroy();
  }

  async #ask(questions: Question[], decision: string): Promise<Decision[]> {
    const { url, headers, timeout = DEFAULT_TIMEOUT_MS } = this.target;
    const first = questions[0] as Question;
    const { user, tenant, roles, attributes } = first.situation;
    const common = {
      subject: { type: "user", id: user, properties: { ...attributes, tenant, roles } },
      action: { name: first.tool.spec.action ?? first.tool.id },
      context: contextOf(first),
    };
    const isBatch = questions.length > 1;
    const evaluations = questions.map((question) => ({
      resource: resourceOf(question),
      ...(question.environment !== first.environment && { context: contextOf(question) }),
    }));
    const { Agent, request } = await import("undici");
    this.#dispatcher ??= new Agent({ maxResponseSize: MAX_ANSWER_BYTES });
    const { statusCode, body } = await request(
      `${url.origin}${url.pathname.replace(/\/$/, "")}/access/v1/evaluation${isBatch ? "s" : ""}`,
      {
        method: "POST",
        headers: { ...headers, "content-type": "application/json", "x-request-id": decision },
        body: JSON.stringify(isBatch ? { ...common, evaluations } : { ...common, ...evaluations[0] }),
        signal: AbortSignal.timeout(timeout),
        dispatcher: this.#dispatcher,
      },
    );
    const text = await body.text();
    if (statusCode !== 200)
      throw new (statusCode < 500 && statusCode !== 429 ? Rebuff : Error)(`HTTP status ${statusCode}`);
    const answer: unknown = JSON.parse(text);
    return isBatch
      ? z.object({ evaluations: z.array(decisionSchema).length(questions.length) }).parse(answer).evaluations
      : [decisionSchema.parse(answer)];
  }

  #verdictOf({ decision, context }: Decision): Verdict {
    const rules = [this.target.source];
    if (!decision) return { allowed: false, rules };
    const { success, data: obligations } = obligationsSchema.safeParse(context?.obligations ?? {});
    if (!success || (obligations?.mask && !this.target.masks))
      return { allowed: false, rules, note: "it demands an obligation that Remit cannot meet" };
    return { allowed: true, rules, obligations };
  }
}

/** The decision point is up, and turned the request down. */
class Rebuff extends Error {}

function resourceOf({ tool, object }: Question): object {
  if (!object) return { type: "tool", id: tool.id };
  return {
    type: object.type,
    id: object.id,
    properties: Object.keys(object.attributes).length > 0 ? object.attributes : undefined,
  };
}

function keyOf({ situation, tool, object, environment, view }: Question): string {
  return JSON.stringify([situation.key, tool.id, object, environment, view]);
}
