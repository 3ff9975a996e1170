/** Keeps out web pages, including one whose own name has been made to resolve to this machine. */
import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { endpointOf, matchesHost, normalHostPattern } from "../model/hosts.ts";

export class SiteCheck {
  readonly #hosts: string[];
  #lastGoodHost: string | undefined;

  /** `hosts` are the names under which the server is reached, beside `localhost` and its addresses. */
  constructor(hosts: string[]) {
    this.#hosts = ["localhost", ...hosts].map((host) => normalHostPattern(host) ?? host);
  }

  /** Why the request is refused, if it is. */
  objection({ host = "", origin }: IncomingHttpHeaders): string | undefined {
    if (host !== this.#lastGoodHost) {
      const endpoint = endpointOf(`http://${host}`);
      const isAddress = endpoint && isIP(endpoint.host.replace(/^\[|\]$/g, ""));
      if (!endpoint || !(isAddress || this.#hosts.some((pattern) => matchesHost(pattern, endpoint)))) {
        return "Remit is not served under this Host. Add the name with --allow-host.";
      }
      this.#lastGoodHost = host;
    }
    return origin === undefined || URL.parse(origin)?.host === host
      ? undefined
      : "Requests from other origins are refused.";
  }
}
