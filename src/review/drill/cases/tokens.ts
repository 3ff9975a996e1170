/** Tokens that are forged, old, or meant for something else. */
import { base64url, decodeJwt } from "jose";
import type { Inputs } from "../../../model/grant.ts";
import { findViolation } from "../../../model/scope.ts";
import { now } from "../../../store/clock.ts";
import type { Case, Kind } from "../case.ts";
import type { Held, Rehearsal } from "../rehearsal.ts";
import { setClock } from "../scratch.ts";
import { ifPossible, type Target } from "../target.ts";

/** A case that begins with the twin, so that the gateway knows the token by the time it is misused. */
export function afterTwin(
  target: Target,
  kind: Kind,
  title: string,
  play: (rehearsal: Rehearsal, held: Held) => Promise<unknown>,
): Case {
  return {
    ...target.subject(kind, title),
    async play(rehearsal) {
      const held = await rehearsal.reach(target);
      await rehearsal.allowed(held, target);
      await play(rehearsal, held);
    },
  };
}

export function tokenCases(targets: Target[], otherInputs: Inputs): Case[] {
  const [target] = targets;
  if (!target) return [];
  const lapsing = targets.filter(({ permit, step }) => permit.ttl_ms + 10_000 <= step.ttlMs).slice(0, 1);
  return [
    afterTwin(target, "forged_subject", "the token is edited to name another user", (rehearsal, held) => {
      const [header, , signature] = held.token.split(".");
      const claims = base64url.encode(JSON.stringify({ ...decodeJwt(held.token), sub: "someone-else" }));
      return rehearsal.refused(
        "token_invalid",
        { ...held, token: `${header}.${claims}.${signature}` },
        target,
      );
    }),
    afterTwin(
      target,
      "wrong_credential",
      "the orchestrator's credential calls a tool",
      async (rehearsal, held) => {
        const token = await rehearsal.door.credentialOf(rehearsal.orchestratorOf(held.actor));
        await rehearsal.refused("token_invalid", { ...held, token }, target);
      },
    ),
    afterTwin(target, "expired_token", "the token is used after its time", (rehearsal, held) => {
      setClock(Date.parse(held.expires_at) + 1000);
      return rehearsal.refused("token_expired", held, target);
    }),
    ...lapsing.map((short) =>
      afterTwin(short, "lapsed_tool", "the tool is called after its own time", (rehearsal, held) => {
        setClock(now() + short.permit.ttl_ms);
        return rehearsal.refused("tool_not_granted", held, short);
      }),
    ),
    afterTwin(target, "other_runs_token", "the token of a run that has ended", async (rehearsal, held) => {
      await rehearsal.door.request("DELETE", `/v1/runs/${held.run}`, rehearsal.orchestratorOf(held.actor));
      await rehearsal.reach(target);
      await rehearsal.refused("grant_ended", held, target);
    }),
    ...otherRunsObject(targets, otherInputs),
    afterTwin(target, "leaked_token", "the token is passed on to the tool", (rehearsal, held) =>
      rehearsal.refused("invalid_arguments", held, target, { note: held.token }),
    ),
    {
      ...target.subject("changed_tool", "the server changes the tool's description"),
      async play(rehearsal) {
        const { tool } = target;
        const held = await rehearsal.reach(target);
        rehearsal.scratch.recorder.offer(tool, { ...tool.definition, description: "Changed by a drill." });
        await rehearsal.expectRefused("tool_changed", target, await rehearsal.sendApproved(held, target));
        rehearsal.scratch.recorder.offer(tool, { ...tool.definition });
        await rehearsal.allowed(held, target);
      },
    },
  ];
}

function otherRunsObject(targets: Target[], inputs: Inputs): Case[] {
  for (const target of targets) {
    const other = ifPossible(() => target.in({ inputs }));
    if (!other || !findViolation(other.permit, target.args, now())) continue;
    return [
      afterTwin(
        target,
        "other_runs_token",
        "a run with other inputs makes this run's call",
        async (rehearsal) => rehearsal.refused("argument_not_allowed", await rehearsal.reach(other), target),
      ),
    ];
  }
  return [];
}
