/** `POST /mcp`: MCP over Streamable HTTP. It sits directly on node:http, because every call passes here. */
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import type { Deployment } from "../deployment/deployment.ts";
import { Rejection } from "../gateway/authenticate.ts";
import type { Json, JsonObject } from "../model/json.ts";
import { decodeHeaderValue, HANDSHAKE_REVISIONS, RPC_ERROR, STATELESS_REVISION } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import { messageOf } from "../model/text.ts";
import { StoreError } from "../store/store.ts";
import { Exchange } from "../upstreams/upstream.ts";
import { bearerToken, challengeFor, readBody } from "./http-body.ts";
import { Responder } from "./http-response.ts";
import { ProtocolError, readMessage, refusalResult, requestTooLarge } from "./messages.ts";
import { answer, inStatelessForm, isStateless, unsupportedRevision } from "./methods.ts";

/** How much of a rejected request is read, to record which tool it asked for. */
const REJECTED_BODY_BYTES = 64 * 1024;

export async function serveMcp(
  deployment: Deployment,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { authenticator, gateway, policy } = deployment;
  const responder = new Responder(response);
  const token = bearerToken(request.headers.authorization);
  let id: Json = null;
  let stateless = false;
  try {
    const caller = authenticator.known(token) ?? (await authenticator.verify(token));
    if (caller instanceof Rejection) {
      const tool = caller.grant && (await toolAskedFor(request));
      return turnAway(responder, await gateway.reject(caller, tool), id, token);
    }
    if (request.method !== "POST") {
      const refusal = await gateway.checkLive(caller);
      return refusal
        ? turnAway(responder, refusal, id, token)
        : void response.writeHead(405, { allow: "POST" }).end();
    }
    const body = await readBody(request, policy.limits.request_bytes);
    if (body === undefined)
      return responder.finish(413, {
        jsonrpc: "2.0",
        id,
        ...requestTooLarge(policy.limits.request_bytes).reply,
      });

    const message = readMessage(body, policy.limits.json_depth);
    const { method, params = {} } = message;
    if (message.id === undefined || method === undefined) {
      const refusal = await gateway.checkLive(caller);
      return refusal ? turnAway(responder, refusal, id, token) : void response.writeHead(202).end();
    }
    id = message.id;
    stateless = isStateless(params);
    checkHeaders(request.headers, method, params, stateless);

    const exchange = new Exchange((name, notification) =>
      responder.event({ jsonrpc: "2.0", method: name, params: notification }),
    );
    // Only in the stateless revision does hanging up mean "cancel".
    if (stateless) response.on("close", () => exchange.cancel());
    let reply = await answer(gateway, caller, method, params, exchange);
    if (reply instanceof Refusal) {
      if (method !== "tools/call" || reply.concernsToken || reply.code === "overloaded")
        return turnAway(responder, reply, id, token);
      reply = { result: refusalResult(reply) };
    }
    const { result, error } = stateless ? inStatelessForm(reply) : reply;
    responder.finish(200, { jsonrpc: "2.0", id, result, error });
  } catch (error) {
    if (error instanceof StoreError) return turnAway(responder, gateway.refusalFor(error), id, token);
    if (error instanceof ProtocolError)
      return responder.finish(statusOf(error, stateless), { jsonrpc: "2.0", id, ...error.reply });
    deployment.site.log(`Internal error: ${error instanceof Error ? error.stack : messageOf(error)}`);
    responder.finish(500, {
      jsonrpc: "2.0",
      id,
      error: { code: RPC_ERROR.internal, message: "Internal error." },
    });
  }
}

function statusOf({ code }: ProtocolError, stateless: boolean): number {
  if (code === RPC_ERROR.methodNotFound) return stateless ? 404 : 200;
  return code === RPC_ERROR.invalidParams && !stateless ? 200 : 400;
}

function turnAway(responder: Responder, refusal: Refusal, id: Json, token: string): void {
  const { code, decision, details } = refusal;
  const error = { code: -32000, message: `Refused: ${refusal.message}`, data: { code, decision } };
  if (refusal.concernsToken)
    responder.finish(401, { jsonrpc: "2.0", id, error }, ["www-authenticate", challengeFor(token)]);
  else
    responder.finish(code === "overloaded" ? 429 : 503, { jsonrpc: "2.0", id, error }, [
      "retry-after",
      String(details.retryAfterSeconds ?? 1),
    ]);
}

async function toolAskedFor(request: IncomingMessage): Promise<string | undefined> {
  try {
    const name = readMessage((await readBody(request, REJECTED_BODY_BYTES)) ?? "", 128).params?.name;
    return typeof name === "string" ? name : undefined;
  } catch {
    return undefined;
  }
}

/** Proxies may route on these headers, so they must say what the body says. */
function checkHeaders(
  headers: IncomingHttpHeaders,
  method: string,
  params: JsonObject,
  stateless: boolean,
): void {
  const revision = headers["mcp-protocol-version"];
  if (!stateless) {
    const known = revision === undefined || (HANDSHAKE_REVISIONS as readonly unknown[]).includes(revision);
    if (known || method === "initialize") return;
    if (revision !== STATELESS_REVISION) throw unsupportedRevision(String(revision));
  }
  const expected = {
    "mcp-protocol-version": stateless && STATELESS_REVISION,
    "mcp-method": method,
    "mcp-name": params.name,
  };
  for (const [name, value] of Object.entries(expected)) {
    if (value !== undefined && decodeHeaderValue(String(headers[name])) !== value) {
      throw new ProtocolError(
        RPC_ERROR.headerMismatch,
        `The header ${name} does not match the request's body.`,
      );
    }
  }
}
