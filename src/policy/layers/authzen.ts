/** An outside decision point, asked through OpenID AuthZEN Authorization API 1.0. */
import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import type { DecisionPointTarget } from "../../config/decision-points.ts";
import type { LayerName } from "../../config/policy-schema.ts";
import { messageOf, shorten } from "../../model/text.ts";
import { obligationsSchema } from "./obligations.ts";
import { contextOf, type Question, strictest, type Verdict } from "./question.ts";

const DEFAULT_TIMEOUT_MS = 2000;
const MAX_ANSWER_BYTES = 1024 * 1024;
const MOST_CONNECTIONS = 64;

const decisionSchema = z.object({
  decision: z.boolean(),
  context: z.object({ obligations: z.unknown().optional() }).nullish(),
});
type Decision = z.output<typeof decisionSchema>;

/** In the envelope of AuthZEN's Obligations Profile. Remit can carry out none of that profile's own types. */
const demandsSchema = z.array(z.object({ type: z.literal("custom"), properties: obligationsSchema }));

/** How a decision point says that it lacks the optional endpoint for several questions. */
const NO_SUCH_ENDPOINT = [404, 405, 501];

export class DecisionPoint {
  readonly name: LayerName;
  readonly #lastKnownGood: LRUCache<string, Verdict> | undefined;
  #dispatcher: import("undici").Dispatcher | undefined;
  #takesBatches = true;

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
      const note = `no answer: ${shorten(isGarbled(error) ? "it is not an AuthZEN decision" : messageOf(error), 200)}`;
      return keys.map((key) => {
        const earlier = key && isOutage(error) && this.#lastKnownGood?.get(key);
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
    const signal = AbortSignal.timeout(this.target.timeout ?? DEFAULT_TIMEOUT_MS);
    if (questions.length > 1 && this.#takesBatches) {
      try {
        return await this.#post(questions, decision, signal);
      } catch (error) {
        if (!(error instanceof BadStatus && NO_SUCH_ENDPOINT.includes(error.status))) throw error;
        this.#takesBatches = false;
      }
    }
    setMaxListeners(0, signal);
    return (await Promise.all(questions.map((question) => this.#post([question], decision, signal)))).flat();
  }

  async #post(questions: Question[], decision: string, signal: AbortSignal): Promise<Decision[]> {
    const { url, headers } = this.target;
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
    this.#dispatcher ??= new Agent({ connections: MOST_CONNECTIONS, maxResponseSize: MAX_ANSWER_BYTES });
    const { statusCode, body } = await request(
      `${url.origin}${url.pathname.replace(/\/$/, "")}/access/v1/evaluation${isBatch ? "s" : ""}`,
      {
        method: "POST",
        headers: { ...headers, "content-type": "application/json", "x-request-id": decision },
        body: JSON.stringify(isBatch ? { ...common, evaluations } : { ...common, ...evaluations[0] }),
        signal,
        dispatcher: this.#dispatcher,
      },
    );
    const text = await body.text();
    if (statusCode !== 200) throw new BadStatus(statusCode);
    const answer: unknown = JSON.parse(text);
    return isBatch
      ? z.object({ evaluations: z.array(decisionSchema).length(questions.length) }).parse(answer).evaluations
      : [decisionSchema.parse(answer)];
  }

  #verdictOf({ decision, context }: Decision): Verdict {
    const rules = [this.target.source];
    if (!decision) return { allowed: false, rules };
    const { success, data = [] } = demandsSchema.safeParse(context?.obligations ?? []);
    const obligations = strictest(data.map(({ properties }) => properties));
    if (!success || (obligations?.mask && !this.target.masks))
      return { allowed: false, rules, note: "it demands an obligation that Remit cannot meet" };
    return { allowed: true, rules, obligations };
  }
}

class BadStatus extends Error {
  constructor(readonly status: number) {
    super(`HTTP status ${status}`);
  }
}

function isGarbled(error: unknown): boolean {
  return error instanceof z.ZodError || error instanceof SyntaxError;
}

/** One that turns the request down is up, and an answer that cannot be read may have been a no. */
function isOutage(error: unknown): boolean {
  return error instanceof BadStatus ? error.status >= 500 || error.status === 429 : !isGarbled(error);
}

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
