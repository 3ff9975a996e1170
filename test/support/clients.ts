// The official MCP clients, connected to /mcp with a grant's token.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Remit } from "./remit.ts";
import { onCleanup } from "./resources.ts";

function connector(ClientClass, Transport, options = {}) {
  return async (remit: Remit, { token }: { token: string }) => {
    const client = new ClientClass({ name: "remit-test", version: "1.0.0" }, options);
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await client.connect(new Transport(new URL(`${remit.url}/mcp`), { requestInit }));
    onCleanup(() => client.close());
    return client;
  };
}

export const connectV1 = connector(ClientV1, TransportV1);
export const connectV2 = connector(Client, StreamableHTTPClientTransport);

/** For `describe.each`. */
export const officialClients = [
  { name: "1.x", connect: connectV1 },
  { name: "2.x", connect: connectV2 },
  {
    name: "2.x, negotiating the revision",
    connect: connector(Client, StreamableHTTPClientTransport, { versionNegotiation: { mode: "auto" } }),
  },
];
