import { once } from "node:events";
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import type { Deployment } from "../deployment/deployment.ts";
import type { Node } from "../deployment/node.ts";
import { McpEndpoint } from "../mcp/http.ts";
import { errorFor } from "../mcp/messages.ts";
import { type RemoteResource, remoteResources } from "../mcp/remote-resource.ts";
import { RequestError } from "../model/request-error.ts";
import { StoreError } from "../store/store.ts";
import { createApi } from "./app.ts";
import { SiteCheck } from "./site-check.ts";
import type { Transport } from "./transport.ts";

export interface ListenOptions {
  port: number;
  host: string;
  allowedHosts: string[];
}

export interface Drain {
  /** How long new requests are still served once readiness fails, so that a load balancer can notice. */
  drainDelay?: number;
  /** How long requests in progress get after that. */
  drain?: number;
}

export interface Listener {
  url: string;
  close(drain?: Drain): Promise<void>;
}

/** What answers for one deployment. */
interface Doors {
  api(request: IncomingMessage, response: ServerResponse): Promise<void>;
  mcp: McpEndpoint;
  remotes: Map<string, RemoteResource>;
  sites: SiteCheck;
}

export async function listen(
  node: Node,
  { server, scheme, admits }: Transport,
  { port, host, allowedHosts }: ListenOptions,
): Promise<Listener> {
  await once(server.listen({ port, host, backlog: 4096 }), "listening");
  const url = `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  let phase: "serving" | "leaving" | "draining" = "serving";
  let doors = doorsOf(node.deployment);
  node.follow((next) => {
    doors = doorsOf(next, doors.mcp);
  });

  function doorsOf(deployment: Deployment, earlier?: McpEndpoint): Doors {
    const publicHost = deployment.url ? [new URL(deployment.url).hostname] : [];
    deployment.url ??= url;
    return {
      api: getRequestListener(createApi(deployment).fetch),
      remotes: remoteResources(deployment),
      sites: new SiteCheck([host, ...allowedHosts, ...publicHost]),
      mcp: new McpEndpoint(deployment, earlier),
    };
  }

  async function checkReady(): Promise<void> {
    if (phase !== "serving") throw draining();
    await node.catchUp();
    if (node.lagging) throw node.lagging;
  }

  function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = request.url === "/mcp" ? request.url : (request.url?.split("?")[0] ?? "");
    const objection = doors.sites.objection(request.headers);
    if (objection) return Promise.reject(new RequestError("forbidden", objection));
    if (path === "/healthz") return doors.api(request, response);
    if (path === "/readyz") return checkReady().then(() => doors.api(request, response));
    if (!admits(request.socket))
      return Promise.reject(
        new RequestError("forbidden", "Remit is served only through its proxy (--trusted-proxy)."),
      );
    if (phase === "draining") return Promise.reject(draining());

    // A call with a token that was seen before waits for nothing: if an apply ended its grant, admission says so.
    if (path === "/mcp" && !node.lagging && doors.mcp.knows(request))
      return node.serve(() => doors.mcp.serve(request, response), doors.mcp.listening);
    return node.serveCaughtUp(() => {
      const remote = doors.remotes.get(path);
      return remote || path === "/mcp"
        ? doors.mcp.serve(request, response, remote)
        : doors.api(request, response);
    }, doors.mcp.listening);
  }

  server.on("request", (request, response) => {
    if (phase !== "serving") response.setHeader("connection", "close");
    route(request, response).catch((error: unknown) => turnAway(node.deployment, response, error));
  });

  return {
    url,
    async close({ drainDelay = 0, drain = 0 } = {}): Promise<void> {
      phase = "leaving";
      await sleep(drainDelay);
      phase = "draining";
      const deadline = performance.now() + drain;
      doors.mcp.close();
      // The listener stays open meanwhile, so that liveness holds and a late request hears 503.
      while (node.requests > 0 && performance.now() < deadline) await sleep(10);
      const idle = setInterval(() => server.closeIdleConnections(), 50);
      const late = setTimeout(() => server.closeAllConnections(), deadline - performance.now());
      await once(server.close(), "close");
      clearInterval(idle);
      clearTimeout(late);
    },
  };
}

function draining(): RequestError {
  return new RequestError("draining", "This node is stopping. Send the request to another.");
}

/** For a request that no door has seen. */
function turnAway({ gateway, site }: Deployment, response: ServerResponse, error: unknown): void {
  const { status, code, message } =
    error instanceof RequestError
      ? error
      : error instanceof StoreError
        ? { status: 503, code: gateway.refusalFor(error).code, message: "The store cannot be reached." }
        : { status: 500, code: "internal_error", message: errorFor(error, site.log).message };
  if (response.headersSent) return void response.destroy();
  response.writeHead(status, {
    "content-type": "application/problem+json",
    ...((status === 429 || status === 503) && { "retry-after": "1" }),
  });
  response.end(JSON.stringify({ title: STATUS_CODES[status], status, code, detail: message }));
}
