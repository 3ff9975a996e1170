/** `initialize` and `server/discover`. They are answered from the lock file, so no server has to start. */
import { aboutId } from "../config/lock.ts";
import { serverOf } from "../model/grant.ts";
import { asArray, asObject, type JsonObject } from "../model/json.ts";
import {
  HANDSHAKE_REVISIONS,
  IMPLEMENTATION,
  STATELESS_REVISION,
  TASKS_EXTENSION,
} from "../model/protocol.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { McpRequest } from "./request.ts";

export const SERVED_REVISIONS: string[] = [STATELESS_REVISION, ...HANDSHAKE_REVISIONS];

export function initialize(request: McpRequest): Reply {
  const { protocolVersion: asked, capabilities } = request.params;
  request.exchange.session.capabilities = asObject(capabilities);
  const protocolVersion = HANDSHAKE_REVISIONS.find((known) => known === asked) ?? HANDSHAKE_REVISIONS[0];
  return { result: { protocolVersion, serverInfo: IMPLEMENTATION, ...offer(request) } };
}

export function discover(request: McpRequest): Reply {
  return { result: { supportedVersions: SERVED_REVISIONS, ...offer(request) } };
}

/** A client reads this once, so it covers every step that the run can reach, as far as the user's roles go. */
function offer({ capability: { policy, grant }, exchange }: McpRequest): JsonObject {
  const tools = policy.reachableTools(grant, grant.step);
  const servers = [...new Set(tools.map(({ id }) => serverOf(id)))].map((server) => ({
    server,
    about: asObject(policy.pins.get(aboutId(server))),
  }));
  const has = (feature: string): boolean =>
    servers.some(({ about }) => asArray(about.features).includes(feature));
  const offers = (kind: string): boolean => tools.some((tool) => tool.kind === kind);
  const tasks = exchange.stateless
    ? { extensions: { [TASKS_EXTENSION]: {} } }
    : { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } };
  const instructions = servers.flatMap(({ server, about }) =>
    about.instructions ? `# From the server ${server}\n\n${about.instructions}` : [],
  );
  return {
    capabilities: {
      tools: { listChanged: true },
      ...(offers("resource") && { resources: { listChanged: true, subscribe: true } }),
      ...(offers("prompt") && { prompts: { listChanged: true } }),
      ...(has("logging") && { logging: {} }),
      ...(has("completions") && { completions: {} }),
      ...(has("tasks") && tasks),
    },
    instructions: instructions.join("\n\n") || undefined,
  };
}
