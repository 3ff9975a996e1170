import type { Launch } from "../../config/launch.ts";
import type { Bearer } from "../credentials/bearer.ts";
import { StdioTransport } from "./stdio.ts";
import type { Environment, Transport, TransportEvents } from "./transport.ts";

export type Connector = (events: TransportEvents) => Transport;

/** Makes the transports of one server, for one identity. */
export async function connectorFor(
  { server, target }: Launch,
  environment: Environment,
  bearer?: Bearer,
): Promise<Connector> {
  if (target.kind === "command") return (events) => new StdioTransport(server, target, environment, events);
  if (target.kind !== "url") throw new Error(`${server} is not an MCP server.`);
  // The HTTP client takes a while to load, and many deployments have no use for it.
  const { HttpTransport } = await import("./http.ts");
  return (events) => new HttpTransport(target, environment, events, bearer);
}
