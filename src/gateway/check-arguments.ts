import { TOKEN_PREFIX } from "../broker/tokens.ts";
import { Refusal } from "../model/refusal.ts";

/** A caller's token never goes upstream, not even by the caller's own hand. */
export function checkNoToken(json: string): void {
  if (json.includes(TOKEN_PREFIX)) {
    throw new Refusal("invalid_arguments", "a Remit token cannot be passed to a tool.", {
      reason: "token_in_arguments",
    });
  }
}
