/** An HTTP API, or the `fetch` tool, as a server. */
import type { FetchTarget, Launch, UrlTarget, WebSettings } from "../../config/launch.ts";
import { asObject, type JsonObject, own, stringifyJson } from "../../model/json.ts";
import { isSafe, type Operation } from "../../model/operation.ts";
import { Refusal } from "../../model/refusal.ts";
import { fillPath, fillQuery } from "../../model/request-path.ts";
import { shorten } from "../../model/text.ts";
import { describeDuration } from "../../model/time.ts";
import type { Caller, Reply } from "../caller.ts";
import type { Bearer } from "../credentials/bearer.ts";
import { Identities } from "../credentials/identities.ts";
import type { Environment } from "../mcp/transport.ts";
import { type Channel, type Definitions, type Holder, type Upstream, UpstreamFailure } from "../upstream.ts";
import { WebClient, type WebRequest, type WebResponse } from "./client.ts";
import { checkRedirect, MOST_REDIRECTS } from "./redirects.ts";
import { noteOn, resultOf } from "./results.ts";

export type WebLaunch = Launch & { target: FetchTarget | (UrlTarget & { web: WebSettings }) };

export function isWebLaunch(launch: Launch): launch is WebLaunch {
  return "web" in launch.target;
}

/** One call, through all its redirects. */
interface Exchange {
  caller: Caller;
  signal: AbortSignal;
  /** Whether its redirects may be followed. */
  onlyReads: boolean;
  /** For the base URL's origin, until a redirect leaves that. */
  credential?: { headers: Record<string, string>; bearer?: Bearer };
}

export class HttpServer implements Upstream {
  readonly lastSeen: Definitions;
  readonly #client: WebClient;
  #identities: Identities;

  constructor(
    private launch: WebLaunch,
    private readonly environment: Environment,
  ) {
    this.lastSeen = launch.target.web.definitions;
    this.#client = new WebClient(launch.target.web, launch.timeoutMs, environment);
    this.#identities = new Identities(launch, environment);
  }

  held(holder?: Holder): Channel {
    return {
      definitions: this.lastSeen,
      stateless: false,
      request: (_method, params, caller, headers) => this.#call(params, holder, caller, headers),
      release: () => {},
    };
  }

  async open(holder?: Holder): Promise<Channel> {
    return this.held(holder);
  }

  relaunch(launch: Launch): void {
    this.launch = launch as WebLaunch;
    this.#identities = new Identities(launch, this.environment);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  async #call(
    params: JsonObject,
    holder: Holder | undefined,
    caller: Caller,
    callHeaders: Record<string, string> | undefined,
  ): Promise<Reply> {
    const { target, timeoutMs } = this.launch;
    const args = asObject(params.arguments);
    const controller = new AbortController();
    const exchange: Exchange = { caller, signal: controller.signal, onlyReads: true };
    let request: WebRequest;
    if (target.kind === "fetch") {
      request = { method: "GET", url: new URL(String(args.url)), headers: {} };
    } else {
      const tool = own(target.web.tools, String(params.name));
      const operation = tool?.request as Operation;
      request = requestFor(target.url, operation, args);
      exchange.onlyReads = isSafe(operation) && tool?.effect === "read";
      exchange.credential = {
        headers: { ...inLowerCase(target.headers), ...callHeaders },
        bearer: callHeaders?.authorization === undefined ? this.#identities.of(holder).bearer : undefined,
      };
    }

    const { cancellation } = caller;
    if (cancellation.cancelled) throw new UpstreamFailure("unsent", "was not asked: the call was cancelled");
    const stop = (cause: string): void => controller.abort(new UpstreamFailure("unknown", cause));
    cancellation.onCancel = () => stop("had not answered when the call was cancelled");
    const timer = setTimeout(() => stop(`did not answer within ${describeDuration(timeoutMs)}`), timeoutMs);
    try {
      return await this.#follow(request, exchange);
    } finally {
      clearTimeout(timer);
      cancellation.onCancel = undefined;
    }
  }

  async #follow(first: WebRequest, exchange: Exchange): Promise<Reply> {
    const { environment } = this;
    const { target } = this.launch;
    const base = target.kind === "url" ? target.url : undefined;
    let { url } = first;
    let response = await this.#send(first, exchange);
    for (let hops = 0; response.location !== undefined; hops++) {
      const from = url;
      const to = URL.parse(response.location, from.href);
      const unfollowed = (cause: string): Reply => {
        const place = shorten(environment.redactor.text(to?.href ?? "an invalid URL"), 2000);
        return noteOn(response, `The redirect to ${place} was not followed: ${cause}`, environment);
      };
      if (!exchange.onlyReads)
        return unfollowed("only a GET or HEAD that reads is sent on. The request may have taken effect.");
      if (!to || !exchange.caller.redirect) return unfollowed("this call cannot be sent on.");
      if (hops === MOST_REDIRECTS) return unfollowed(`the limit is ${MOST_REDIRECTS} redirects.`);
      if (to.origin !== base?.origin) exchange.credential = undefined;
      try {
        response = await exchange.caller.redirect(to.href, () => {
          checkRedirect(from, to, base, environment.redactor);
          return this.#send({ ...first, url: to }, exchange);
        });
      } catch (error) {
        // The first request was sent, so nothing here may pass for a refusal of the call.
        if (error instanceof Refusal) return unfollowed(error.message);
        if (error instanceof UpstreamFailure && error.delivery === "unsent")
          return unfollowed(`that host ${error.message}.`);
        throw error;
      }
      url = to;
    }
    return resultOf(response, target.web.responseBytes, environment);
  }

  /** It is sent a second time only after a 401, which says that it did not run. */
  async #send(request: WebRequest, { credential, signal }: Exchange): Promise<WebResponse> {
    const bearer = credential?.bearer;
    const sendWith = (token: string | undefined): Promise<WebResponse> => {
      const headers = { ...request.headers, ...credential?.headers };
      if (token) headers.authorization = `Bearer ${token}`;
      return this.#client.send({ ...request, headers }, signal);
    };
    if (bearer && !bearer.isCurrent) await bearer.update();
    const token = bearer?.accessToken;
    const response = await sendWith(token);
    if (!bearer || response.status !== 401) return response;
    await bearer.update(token).catch(({ message, detail }: UpstreamFailure) => {
      throw new UpstreamFailure("rejected", message, detail);
    });
    return sendWith(bearer.accessToken);
  }
}

export function requestFor(base: URL, operation: Operation, args: JsonObject): WebRequest {
  const url = new URL(base.origin + base.pathname.replace(/\/$/, "") + fillPath(operation, args));
  url.search = [...(base.search ? [base.search.slice(1)] : []), ...fillQuery(operation, args)].join("&");
  const body = operation.body && args.body !== undefined ? stringifyJson(args.body) : undefined;
  const headers = {
    accept: "application/json, */*;q=0.5",
    ...(body && { "content-type": "application/json" }),
  };
  return { method: operation.method, url, headers, body };
}

function inLowerCase(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}
