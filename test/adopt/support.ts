// A developer's folder with a client's file and no remit.yaml yet.

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { parse } from "jsonc-parser";
import { onCleanup, Project, tempFolder } from "../support/index.ts";

export function developer(files: Record<string, string | object>, env: Record<string, string> = {}) {
  const home = tempFolder();
  const project = new Project("", { env: { HOME: home, USERPROFILE: home, USER: "dev", ...env } });
  rmSync(project.path("remit.yaml"));
  for (const [name, content] of Object.entries(files))
    project.write(name, typeof content === "string" ? content : JSON.stringify(content, null, 2));
  return project;
}

export async function init(project: Project, ...options: string[]) {
  return JSON.parse(await project.succeed("init", "--json", ...options));
}

export const entryOf = (upstream, more = {}) => ({
  command: "node",
  args: JSON.parse(upstream.args),
  ...more,
});

/** The entry for a server that is installed in node_modules. */
export function installed(name: string, ...args: string[]) {
  const folder = join(import.meta.dirname, "../../node_modules", name);
  const [bin] = Object.values<string>(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).bin);
  return { command: "node", args: [join(folder, bin), ...args] };
}

/** Starts Remit as the client's file says, with a user who accepts every prompt. */
export async function connect(project: Project, version: "1.x" | "2.x", file = ".mcp.json") {
  const { command, args, env } = parse(project.read(file)).mcpServers.remit;
  const launch = { command, args, env, cwd: project.folder, stderr: "ignore" as const };
  const prompts: string[] = [];
  const accept = async ({ params }) => {
    prompts.push(params.message);
    return { action: "accept" as const, content: {} };
  };
  const listRoots = async () => ({ roots: [{ uri: pathToFileURL(project.folder).href }] });
  const identity = [
    { name: "editor", version: "1.0.0" },
    { capabilities: { elicitation: {}, roots: {} } },
  ] as const;
  let client: Client | ClientV1;
  if (version === "1.x") {
    client = new ClientV1(...identity);
    client.setRequestHandler(ElicitRequestSchema, accept);
    client.setRequestHandler(ListRootsRequestSchema, listRoots);
    await client.connect(new TransportV1(launch));
  } else {
    client = new Client(...identity);
    client.setRequestHandler("elicitation/create", accept);
    client.setRequestHandler("roots/list", listRoots);
    await client.connect(new StdioClientTransport(launch));
  }
  onCleanup(() => client.close());
  const call = (name: string, args = {}) => (client as Client).callTool({ name, arguments: args });
  return { client: client as Client, call, prompts };
}
