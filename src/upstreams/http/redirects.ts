/** Where a read may be redirected. */
import { Refusal } from "../../model/refusal.ts";
import type { Redactor } from "../../model/secrets.ts";

export const MOST_REDIRECTS = 5;

/** Throws a refusal. `base` is an API's base URL. The host and its address are the client's to check. */
export function checkRedirect(from: URL, to: URL, base: URL | undefined, redactor: Redactor): void {
  const refuse = (cause: string, reason: string): never => {
    throw new Refusal("destination_not_allowed", `${cause}.`, { reason });
  };
  if (from.protocol === "https:" && to.protocol !== "https:")
    refuse("it leads from https to http", "downgrade");
  if (to.origin === base?.origin) {
    const folder = base.pathname.replace(/\/?$/, "/");
    if (!`${to.pathname}/`.startsWith(folder) || /%(?:2e|2f|5c|25)|\.\.;/i.test(to.pathname))
      refuse("it may lead out of the base URL's path", "outside_base");
  } else if (base && redactor.text(to.href) !== to.href) {
    refuse("it would take a secret to another host", "secret_in_url");
  }
}
