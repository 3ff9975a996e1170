import { Refusal } from "../model/refusal.ts";
import { isCurrent, type Permit } from "../model/scope.ts";
import { shorten } from "../model/text.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import type { Call } from "./call.ts";
import type { Capability } from "./capability.ts";

/** The grant's permit for the tool. Hidden, undeclared and unknown tools look alike to the caller. */
export function findPermit(
  capability: Capability,
  { name, tool, permit: own }: Pick<Call, "name" | "tool" | "permit">,
  upstreams: Upstreams,
  nowMs: number,
): Permit {
  const permit = own ?? (tool && capability.scope.permits.get(tool.id));
  if (!tool || !permit) {
    const reason = tool ? "hidden" : isOffered(capability, name, upstreams) ? "undeclared" : "unknown";
    throw new Refusal(
      "tool_not_granted",
      `${JSON.stringify(shorten(name, 128))} is not granted in this step.`,
      { reason },
    );
  }
  if (capability.hasLost(tool.server)) throw serverRevoked(tool);
  if (!isCurrent(permit, nowMs - capability.grant.issuedAt)) {
    const message = `the time for ${name} in this step has run out. The grant must be renewed.`;
    throw new Refusal("tool_not_granted", message, { reason: "deadline_passed" });
  }
  return permit;
}

export function serverRevoked({ server }: Tool): Refusal {
  return new Refusal("server_revoked", `access to the server ${server} was revoked.`);
}

function isOffered({ policy }: Capability, name: string, upstreams: Upstreams): boolean {
  return Object.entries(policy.config.spec.servers).some(([server, { prefix }]) => {
    const offered = upstreams.get(server).lastSeen;
    return prefix
      ? name.startsWith(`${server}__`) && offered?.has(name.slice(server.length + 2))
      : offered?.has(name);
  });
}
