import type { JsonObject } from "../../../model/json.ts";
import type { RefusalCode } from "../../../model/refusal.ts";
import type { Planned, Subject } from "../case.ts";
import type { Sample } from "../results.ts";
import type { Target } from "../target.ts";

/** The usual case: one call is refused, and the target's own call, under the same grant, is then allowed. */
export function misuse(
  subject: Subject,
  target: Target,
  code: RefusalCode,
  call: Sample | undefined,
  meta?: JsonObject,
): Planned {
  if (!call) return { ...subject, skipped: "no such value was found that the tool's schema takes" };
  return {
    ...subject,
    async play(rehearsal) {
      const held = await rehearsal.reach(target);
      await rehearsal.refused(code, held, call, meta);
      await rehearsal.allowed(held, target);
    },
  };
}
