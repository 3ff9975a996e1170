import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Deployment } from "../deployment/deployment.ts";
import { McpEndpoint } from "../mcp/http.ts";
import { type RemoteResource, remoteResources } from "../mcp/remote-resource.ts";
import { createApi } from "./app.ts";
import { SiteCheck } from "./site-check.ts";

export interface ListenOptions {
  port: number;
  host: string;
  allowedHosts: string[];
}

export interface Listener {
  url: string;
  /** Lets requests in progress finish, for a few seconds at most. */
  close(): Promise<void>;
}

const DRAIN_MS = 3000;

export async function listen(
  deployment: Deployment,
  { port, host, allowedHosts }: ListenOptions,
): Promise<Listener> {
  const api = getRequestListener(createApi(deployment).fetch);
  const mcp = new McpEndpoint(deployment);
  const sites = new SiteCheck([
    host,
    ...allowedHosts,
    ...(deployment.url ? [new URL(deployment.url).hostname] : []),
  ]);
  let remotes = new Map<string, RemoteResource>();
  // Longer than load balancers keep an idle connection, so that they never write to a closed one.
  const server = createServer({ keepAliveTimeout: 65_000 }, (request, response) => {
    const detail = sites.objection(request.headers);
    if (detail) {
      response.writeHead(403, { "content-type": "application/problem+json" });
      response.end(JSON.stringify({ title: "Forbidden", status: 403, code: "forbidden", detail }));
    } else if (request.url === "/mcp" || request.url?.startsWith("/mcp?")) {
      void mcp.serve(request, response);
    } else {
      const remote = remotes.get(request.url?.split("?")[0] ?? "");
      void (remote ? mcp.serve(request, response, remote) : api(request, response));
    }
  });
  await once(server.listen({ port, host, backlog: 4096 }), "listening");
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  deployment.url ??= url;
  remotes = remoteResources(deployment);
  return {
    url,
    async close(): Promise<void> {
      mcp.close();
      const idle = setInterval(() => server.closeIdleConnections(), 50);
      const late = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await once(server.close(), "close");
      clearInterval(idle);
      clearTimeout(late);
    },
  };
}
