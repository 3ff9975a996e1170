/** The backend of `connect`: the HTTP API, and MCP for the tools. It loads nothing of the server. */

import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import type { IssuedGrant } from "../broker/broker.ts";
import { asArray, asObject, type Json, type JsonObject, parseJson, stringifyJson } from "../model/json.ts";
import { RequestError, type RequestErrorCode } from "../model/request-error.ts";
import { messageOf } from "../model/text.ts";
import type { Access, Backend, Delegator } from "./backend.ts";
import { ConnectionError, RefusalError, resultOf } from "./errors.ts";
import type { Prover } from "./prover.ts";

/** An agent's credential, or a function that is asked for a current one before each request. */
export type Credential = string | (() => string | Promise<string>);

interface Sending {
  body?: Json;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** This revision needs no session, and its answers are never split over several connections. */
const MCP_HEADERS = { accept: "application/json, text/event-stream", "mcp-protocol-version": "2025-06-18" };
/** The statuses with which Remit turns away a token, a load or a call that it cannot record. */
const REFUSING = [401, 429, 503];

const part = encodeURIComponent;

export function remoteBackend(url: string | URL, credential: Credential, prover?: Prover): Backend {
  const base = new URL(url).href.replace(/\/$/, "");
  const closed = new AbortController();

  async function send(
    bearer: Credential,
    method: string,
    path: string,
    { body, headers, signal }: Sending,
  ): Promise<JsonObject> {
    const token = typeof bearer === "string" ? bearer : await bearer();
    // Only a grant's token is bound to the key.
    const dpop = bearer === credential ? undefined : await prover?.prove(method, base + path, token);
    const authorization = `${dpop ? "DPoP" : "Bearer"} ${token}`;
    let response: Response;
    let content: JsonObject;
    try {
      closed.signal.throwIfAborted();
      response = await fetch(base + path, {
        method,
        headers: { authorization, ...(dpop && { dpop }), "content-type": "application/json", ...headers },
        body: body === undefined ? undefined : stringifyJson(body),
        redirect: "error",
        signal,
      });
      content = await contentOf(response);
    } catch (error) {
      signal?.throwIfAborted();
      const why = messageOf((error as Error).cause ?? error).replaceAll(authorization, "…");
      throw new ConnectionError(`No answer from Remit at ${base}: ${why}`);
    }
    if (!response.ok) throw errorFor(response, content);
    return content;
  }

  function apiAs(bearer: Credential) {
    return <Reply>(method: string, path: string, body?: Json, key?: string): Promise<Reply> =>
      send(bearer, method, `/v1/${path}`, {
        body,
        headers: key === undefined ? {} : { "idempotency-key": key },
      }) as Promise<Reply>;
  }

  function delegatorAs(bearer: Credential): Delegator {
    const api = apiAs(bearer);
    return {
      delegate: (parent, manifest, key) => api("POST", `grants/${part(parent)}/delegations`, manifest, key),
      artifact: (child) => api("GET", `grants/${part(child)}/artifact`),
    };
  }

  function access(grant: IssuedGrant): Access {
    const mcp = (message: JsonObject, signal?: AbortSignal): Promise<JsonObject> =>
      send(grant.token, "POST", "/mcp", {
        body: { jsonrpc: "2.0", ...message },
        headers: MCP_HEADERS,
        signal,
      });
    return {
      ...delegatorAs(grant.token),
      grant,
      async list() {
        const reply = await mcp({ id: randomUUID(), method: "tools/list" });
        return asArray(resultOf(reply).tools as Json).map(asObject);
      },
      async call(name, args, { idempotencyKey, signal }) {
        const id = randomUUID();
        const _meta = { "remit/idempotency-key": idempotencyKey, "remit/by-id": true };
        try {
          return resultOf(
            await mcp({ id, method: "tools/call", params: { name, arguments: args, _meta } }, signal),
          );
        } catch (error) {
          if (signal?.aborted)
            mcp({ method: "notifications/cancelled", params: { requestId: id } }).catch(() => {});
          throw error;
        }
      },
      finish: (artifact) => apiAs(grant.token)("POST", `grants/${grant.grant}/artifact`, artifact),
    };
  }

  const api = apiAs(credential);
  return {
    ...delegatorAs(credential),
    start: (body, key) => api("POST", "runs", { ...asObject(body), dpop_jkt: prover?.jkt }, key),
    enter: (run, body, key) => api("POST", `runs/${part(run)}/steps`, body, key),
    renew: (run) => api("POST", `runs/${part(run)}/renew`),
    describe: (run) => api("GET", `runs/${part(run)}`),
    end: (run) => api("DELETE", `runs/${part(run)}`),
    requestTool: (run) => api("GET", `runs/${part(run)}/request-tool`),
    request: (run, body) => api("POST", `runs/${part(run)}/requests`, body),
    plan: (plan) => api("GET", `plans/${part(plan)}`),
    confirm: (plan, body) => api("POST", `plans/${part(plan)}/confirm`, body),
    decline: (plan, body) => api("POST", `plans/${part(plan)}/decline`, body),
    access,
    close: async () => closed.abort(new Error("this client is closed.")),
  };
}

/** In an event stream, the answer comes last. */
async function contentOf(response: Response): Promise<JsonObject> {
  const text = await response.text();
  if (response.status === 202 || response.status === 204) return {};
  if (!response.headers.get("content-type")?.startsWith("text/event-stream"))
    return asObject(parseJson(text));
  let last = "{}";
  createParser({ onEvent: ({ data }) => (last = data) }).feed(text);
  const message = asObject(parseJson(last));
  if (!message.result && !message.error) throw new Error("the stream ended before the answer.");
  return message;
}

/** From the API's problem, or from the JSON-RPC error of `/mcp`. */
function errorFor({ status, headers }: Response, content: JsonObject): Error {
  const error = asObject(content.error);
  const { code, decision } = content.error ? asObject(error.data) : content;
  const text = String(content.detail ?? error.message ?? "no detail.");
  if (code && REFUSING.includes(status))
    return new RefusalError(text, {
      code,
      decision,
      retry_after: Number(headers.get("retry-after")) || undefined,
    });
  if (status >= 500 || !(code || content.error))
    return new ConnectionError(`Remit answered with status ${status}: ${text}`);
  return new RequestError(
    (code as RequestErrorCode) ?? (status === 413 ? "request_too_large" : "invalid_request"),
    text,
  );
}
