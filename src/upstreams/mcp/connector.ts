import type { Launch } from "../../config/launch.ts";
import { Login } from "../oauth/login.ts";
import { StdioTransport } from "./stdio.ts";
import type { Environment, Transport, TransportEvents } from "./transport.ts";

export type Connector = (events: TransportEvents) => Transport;

/** Makes the transports of one server. It is called once for each server, when that is first needed. */
export async function connectorFor({ server, target }: Launch, environment: Environment): Promise<Connector> {
  if (target.kind === "command") return (events) => new StdioTransport(server, target, environment, events);
  if (target.kind !== "url") throw new Error(`${server} is not an MCP server.`);
  // The HTTP client takes a while to load, and many deployments have no use for it.
  const { HttpTransport } = await import("./http.ts");
  const { vault, redactor } = environment;
  const login =
    vault && target.oauth && new Login(server, target.url, target.oauth.required, vault, redactor);
  return (events) => new HttpTransport(target, environment, events, login);
}
