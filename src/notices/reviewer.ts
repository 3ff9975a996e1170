import type { WebhookTarget } from "../config/notice-targets.ts";
import { asObject, parseJson } from "../model/json.ts";
import { postJson } from "./webhook.ts";

const VERDICTS = ["allow", "deny", "ask"] as const;
const MOST_ANSWER_BYTES = 64 * 1024;

export type Verdict = (typeof VERDICTS)[number];

/** Throws, with the cause, unless a verdict comes in time. No word of the answer is in the error. */
export async function askReviewer(
  target: WebhookTarget,
  id: string,
  message: string,
  timeoutMs: number,
): Promise<Verdict> {
  const { statusCode, body } = await postJson(target, id, message, {
    signal: AbortSignal.timeout(timeoutMs),
  });
  let answer = Buffer.alloc(0);
  for await (const chunk of body) {
    answer = Buffer.concat([answer, chunk]);
    if (answer.length > MOST_ANSWER_BYTES) throw new Error(`its answer is over ${MOST_ANSWER_BYTES} bytes`);
  }
  if (statusCode !== 200) throw new Error(`HTTP status ${statusCode}`);
  const verdict = verdictIn(answer.toString());
  if (!verdict) throw new Error(`its answer is not JSON with a verdict of ${VERDICTS.join(", ")}`);
  return verdict;
}

function verdictIn(answer: string): Verdict | undefined {
  try {
    const { verdict } = asObject(parseJson(answer, 16));
    return VERDICTS.find((known) => known === verdict);
  } catch {
    return undefined;
  }
}
