/** What a verifier asks of Remit. No answer is a refusal. */
import { type CompactVerifyGetKey, createRemoteJWKSet, errors } from "jose";
import { BadProof, type ProvenRequest } from "../model/dpop.ts";
import { asObject, type JsonObject, parseJson, stringifyJson } from "../model/json.ts";
import { REFUSAL_CODES, Refusal } from "../model/refusal.ts";
import { messageOf } from "../model/text.ts";

export interface Clearance {
  decision?: string;
  args: JsonObject;
}

export class Broker {
  readonly #base: string;
  readonly #keys: CompactVerifyGetKey;

  constructor(
    url: string | URL,
    private readonly timeoutMs: number,
  ) {
    this.#base = new URL(url).href.replace(/\/$/, "");
    // A short pause between fetches, so that a new signing key works at once.
    this.#keys = createRemoteJWKSet(new URL(`${this.#base}/.well-known/jwks.json`), {
      cooldownDuration: 1000,
      timeoutDuration: timeoutMs,
    });
  }

  readonly key: CompactVerifyGetKey = async (header, token) => {
    try {
      return await this.#keys(header, token);
    } catch (error) {
      const isTokensFault =
        error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys;
      throw isTokensFault ? error : unanswered(error);
    }
  };

  async decide(
    token: string,
    audience: string,
    tool: string,
    args: JsonObject,
    dpop?: ProvenRequest,
  ): Promise<Clearance> {
    const answer = await this.#ask("/oauth/verify", token, { audience, tool, arguments: args, dpop });
    if (answer.allowed !== true) throw refusalIn(answer);
    return { decision: String(answer.decision), args: asObject(answer.arguments ?? args) };
  }

  async scopeText(token: string): Promise<string> {
    const answer = await this.#ask("/oauth/scope", token);
    if (typeof answer.text !== "string") throw refusalIn(answer);
    return answer.text;
  }

  async #ask(path: string, token: string, body?: object): Promise<JsonObject> {
    try {
      const response = await fetch(this.#base + path, {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: body && stringifyJson(body),
        redirect: "error",
        signal: AbortSignal.timeout(this.timeoutMs),
      });
      return asObject(parseJson(await response.text()));
    } catch (error) {
      throw unanswered(error);
    }
  }
}

/** From a decision, or from the API's problem. */
function refusalIn({ code, message, detail, decision, plan, retry_after, bad_proof }: JsonObject): Refusal {
  const text = String(message ?? detail).replace(/^Refused: /, "");
  if (code === "invalid_request" || code === "request_too_large")
    return new Refusal("invalid_arguments", text);
  const known = REFUSAL_CODES.find((candidate) => candidate === code);
  if (!known) return unanswered(text);
  const details = { plan: plan?.toString(), retryAfterSeconds: Number(retry_after) || undefined };
  const refusal = bad_proof ? new BadProof("is refused", "refused") : new Refusal(known, text, details);
  return Object.assign(refusal, { message: text, decision: decision?.toString() });
}

function unanswered(cause: unknown): Refusal {
  return new Refusal("upstream_unavailable", "Remit gave no answer, so the capability cannot be checked.", {
    reason: messageOf(cause),
    retryAfterSeconds: 1,
  });
}
