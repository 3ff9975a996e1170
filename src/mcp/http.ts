/** `/mcp` and `/mcp/{agent}`: MCP over Streamable HTTP. It sits directly on node:http, because every call passes here. */

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import type { Capability } from "../gateway/capability.ts";
import { bearerToken, challengeAfter } from "../model/authorization.ts";
import type { Json, JsonObject } from "../model/json.ts";
import { RPC_ERROR } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import { refusalText } from "../model/refusal-result.ts";
import { RequestError } from "../model/request-error.ts";
import { StoreError } from "../store/store.ts";
import { answerInRun } from "./hosted-answer.ts";
import { readBody } from "./http-body.ts";
import { checkHeaders } from "./http-headers.ts";
import { Responder } from "./http-response.ts";
import { Resumptions } from "./http-resumption.ts";
import { HttpSessions } from "./http-sessions.ts";
import {
  errorFor,
  isRequest,
  type Message,
  ProtocolError,
  readMessages,
  requestTooLarge,
} from "./messages.ts";
import { answer, envelopeOf, take } from "./methods.ts";
import { checkPossession } from "./possession.ts";
import { type RemoteResource, remoteChallenge } from "./remote-resource.ts";
import { type RemoteRun, RemoteRuns } from "./remote-runs.ts";
import type { Door } from "./request.ts";
import { Exchange, Session } from "./session.ts";
import { translate } from "./translate.ts";
import { Watcher } from "./watcher.ts";

/** How much of a rejected request is read, to record which tool it asked for. */
const REJECTED_BODY_BYTES = 64 * 1024;

/** One HTTP request, once its token is verified. */
interface Visit {
  request: IncomingMessage;
  response: ServerResponse;
  responder: Responder;
  capability: Capability;
  session: Session;
  hosted: RemoteRun | undefined;
}

interface Outgoing {
  status: number;
  message: JsonObject;
}

export class McpEndpoint {
  readonly #door: Door;
  readonly #remoteRuns: RemoteRuns;
  readonly #sessions: HttpSessions;
  readonly #resumptions: Resumptions;

  /** Requests in progress that only wait for notifications. */
  listening = 0;

  /** It takes the sessions over from the `earlier` version's endpoint, so that answers still reach its calls. */
  constructor(
    private readonly deployment: Deployment,
    earlier?: McpEndpoint,
  ) {
    this.#door = { deployment, watcher: new Watcher(deployment) };
    this.#remoteRuns = new RemoteRuns(this.#door);
    this.#sessions = earlier
      ? earlier.#sessions
      : new HttpSessions(deployment.evidence, deployment.policy.limits.sessions);
    this.#resumptions = earlier ? earlier.#resumptions : new Resumptions(deployment.policy.limits);
    if (earlier) earlier.#door.watcher.close({ listsChanged: true });
  }

  knows({ headers }: IncomingMessage): boolean {
    return this.deployment.authenticator.known(bearerToken(headers.authorization)) !== undefined;
  }

  /** The bearer is a grant's token or, at a `remote` resource, the user's access token. */
  async serve(request: IncomingMessage, response: ServerResponse, remote?: RemoteResource): Promise<void> {
    const { authenticator, gateway, policy } = this.deployment;
    let responder = new Responder(response);
    const token = bearerToken(request.headers.authorization);
    let id: Json = null;
    try {
      const hosted = remote && (await this.#remoteRuns.enter(remote, token));
      const capability = hosted
        ? await hosted.run.current()
        : (authenticator.known(token) ?? (await authenticator.verify(token)));
      if (capability instanceof Rejection)
        throw await gateway.reject(capability, capability.grant && (await toolAskedFor(request)));
      if (capability.grant.jkt) await checkPossession(this.deployment, request, capability.grant);
      const session = this.#sessions.find(
        request.headers["mcp-session-id"] as string | undefined,
        capability,
      );
      if (!session)
        return responder.fail(404, id, {
          code: RPC_ERROR.refused,
          message: "Session not found. Start a new one with initialize.",
        });
      responder = this.#resumptions.responderFor(request, response, capability) ?? responder;
      const visit = { request, response, responder, capability, session, hosted };
      if (request.method !== "POST") return await this.#serveSession(visit);

      const body = await readBody(request, policy.limits.request_bytes);
      if (body === undefined)
        return responder.fail(413, id, requestTooLarge(policy.limits.request_bytes).error);
      const received = readMessages(body, policy.limits.json_depth);
      if (Array.isArray(received)) {
        const replies = (await Promise.all(received.map((message) => this.#receive(visit, message)))).flatMap(
          (reply) => (reply ? [reply.message] : []),
        );
        return replies.length > 0 ? responder.finish(200, replies) : responder.end(202);
      }
      id = received.id ?? null;
      const reply = await this.#receive(visit, received);
      return reply ? responder.finish(reply.status, reply.message) : responder.end(202);
    } catch (error) {
      const refusal = error instanceof StoreError ? gateway.refusalFor(error) : error;
      if (refusal instanceof Refusal) return turnAway(responder, refusal, id, token, remote);
      if (error instanceof RequestError) return refuseRun(responder, error, token, remote);
      responder.fail(
        error instanceof ProtocolError ? 400 : 500,
        id,
        errorFor(error, this.deployment.site.log),
      );
    }
  }

  /** Ends the streams that would otherwise stay open. */
  close(): void {
    this.#door.watcher.close();
  }

  async #receive(
    { request, response, responder, capability, session: found, hosted }: Visit,
    message: Message,
  ): Promise<Outgoing | undefined> {
    if (!isRequest(message)) {
      if (!hosted) await this.#checkLive(capability);
      take(this.#door, found, message);
      return undefined;
    }
    const { id, method, params = {} } = message;
    checkHeaders(request.headers, method, params, capability);
    const envelope = envelopeOf(params);
    const opens = method === "initialize" && !envelope;
    const session = opens ? new Session(capability) : found;
    const exchange = new Exchange(session, responder.event, envelope);
    exchange.pause = () => responder.pause();
    // Only in the stateless revision does hanging up mean "cancel".
    if (envelope) response.on("close", () => exchange.outlet && exchange.cancellation.cancel());
    else session.begin(id, exchange.cancellation);
    const listens = Number(method === "subscriptions/listen");
    this.listening += listens;
    try {
      const answered = await (hosted
        ? answerInRun(hosted.run, { door: hosted.door, exchange, id, params }, method)
        : answer({ door: this.#door, capability, exchange, id, params }, method));
      // A hosted run's grant is not the client's token, so logging in again would not help.
      if (
        answered instanceof Refusal &&
        ((answered.concernsToken && !hosted) || answered.code === "overloaded")
      )
        throw answered;
      if (opens) responder.headers = ["mcp-session-id", this.#sessions.name(session)];
      if (exchange.cancellation.cancelled) return undefined;
      const { result, error } = translate(answered, method, params, exchange.stateless);
      return {
        status: envelope && error?.code === RPC_ERROR.missingCapability ? 400 : 200,
        message: { jsonrpc: "2.0", id, result, error },
      };
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      const status = !envelope ? 200 : error.code === RPC_ERROR.methodNotFound ? 404 : 400;
      return { status, message: { jsonrpc: "2.0", id, error: error.error } };
    } finally {
      this.listening -= listens;
      exchange.outlet = undefined;
      if (!envelope) session.finish(id);
    }
  }

  /** GET opens a session's stream of notifications or resumes a response, and DELETE ends the session. */
  async #serveSession({ request, response, responder, capability, session, hosted }: Visit): Promise<void> {
    await this.#checkLive(capability).catch((refusal: Refusal) => {
      throw hosted && refusal.concernsToken ? new RequestError("revoked", refusalText(refusal)) : refusal;
    });
    const id = request.headers["mcp-session-id"];
    if (typeof id !== "string" || (request.method !== "GET" && request.method !== "DELETE")) {
      responder.headers = ["allow", "POST"];
      return responder.end(405);
    }
    if (request.method === "DELETE") {
      this.#sessions.end(id);
      return responder.end(200);
    }
    const lastEventId = request.headers["last-event-id"];
    if (typeof lastEventId === "string") {
      // 204 tells a client to stop reconnecting, where 404 would end its session.
      if (!this.#resumptions.resume(lastEventId, request, response, capability)) responder.end(204);
      return;
    }
    const { watcher } = this.#door;
    const outlet = responder.event;
    // Of several streams of one session, the newest hears.
    const notify = (method: string): void => void (session.outlet === outlet && outlet({ method }));
    const watch = { session, host: hosted?.door.host, notify, end: (): void => responder.end(200) };
    const overload = watcher.add(watch);
    if (overload) throw overload;
    session.outlet = outlet;
    response.on("close", () => watcher.remove(watch));
    responder.openStream();
  }

  async #checkLive(capability: Capability): Promise<void> {
    const refusal = await this.deployment.gateway.checkLive(capability);
    if (refusal) throw refusal;
  }
}

function turnAway(
  responder: Responder,
  refusal: Refusal,
  id: Json,
  token: string,
  remote?: RemoteResource,
): void {
  const { code, decision, details, concernsToken } = refusal;
  responder.headers = concernsToken
    ? ["www-authenticate", remote ? remoteChallenge(remote, token) : challengeAfter(refusal, token)]
    : ["retry-after", String(details.retryAfterSeconds ?? 1)];
  responder.fail(concernsToken ? 401 : code === "overloaded" ? 429 : 503, id, {
    code: RPC_ERROR.refused,
    message: refusalText(refusal),
    data: { code, decision },
  });
}

function refuseRun(
  responder: Responder,
  { code, status, message }: RequestError,
  token: string,
  remote: RemoteResource | undefined,
): void {
  const isLapsed = code === "login_expired";
  if (remote && (isLapsed || code === "insufficient_scope"))
    responder.headers = ["www-authenticate", remoteChallenge(remote, token, isLapsed ? undefined : code)];
  responder.fail(isLapsed ? 401 : status, null, { code: RPC_ERROR.refused, message, data: { code } });
}

async function toolAskedFor(request: IncomingMessage): Promise<string | undefined> {
  try {
    const name = [readMessages((await readBody(request, REJECTED_BODY_BYTES)) ?? "", 128)].flat()[0]?.params
      ?.name;
    return typeof name === "string" ? name : undefined;
  } catch {
    return undefined;
  }
}
