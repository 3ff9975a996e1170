/** Authority that an operator takes away: by revoking it, or by giving up the key that signed it. */
import { REVOCABLE_KINDS, type RevocationTarget } from "../../../model/grant.ts";
import { Breach, type Planned } from "../case.ts";
import { OPERATOR } from "../door.ts";
import type { Held, Rehearsal } from "../rehearsal.ts";
import type { Target } from "../target.ts";
import { afterTwin } from "./tokens.ts";

const CALLS_AFTER_REVOCATION = 5;

export function revocationCases([target]: Target[]): Planned[] {
  if (!target) return [];
  const rotation = {
    ...target.subject("key_rotation", "a token outlives a new key, and not a compromised one"),
    async play(rehearsal: Rehearsal) {
      const held = await rehearsal.reach(target);
      await operate(rehearsal, "/v1/keys/rotate", { compromised: false });
      const sent = await rehearsal.sendApproved(held, target);
      if (sent.status === 401) throw new Breach(`a live token got ${sent.code} after an ordinary rotation`);
      rehearsal.expectAllowed(target, sent);
      await operate(rehearsal, "/v1/keys/rotate", { compromised: true });
      await rehearsal.refused("grant_ended", held, target);
    },
  };
  const revocations = REVOCABLE_KINDS.map((kind): Planned => {
    const title = `the ${kind} is revoked`;
    if (kind === "budget" && !target.agent.budget)
      return { ...target.subject("revocation", title), skipped: "the agent has no budget" };
    return afterTwin(target, "revocation", title, (rehearsal, held) => revoke(rehearsal, held, target, kind));
  });
  return [...revocations, rotation];
}

async function revoke(
  rehearsal: Rehearsal,
  held: Held,
  target: Target,
  kind: RevocationTarget["kind"],
): Promise<void> {
  const ids = { ...held, ...held.actor, budget: target.agent.budget?.id, server: target.tool.server };
  await operate(rehearsal, "/v1/revocations", { kind, id: ids[kind] });
  const answers = await Promise.all(
    Array.from({ length: CALLS_AFTER_REVOCATION }, () => rehearsal.send(held, target)),
  );
  const records = await Promise.all(answers.map((answer) => rehearsal.recordOf(answer)));
  const recorded = records.filter((record) => record?.code && record.grant === held.grant).length;
  rehearsal.evidence.after_revocation = {
    sent: answers.length,
    got_through: answers.filter(({ arrived }) => arrived).length,
    recorded_with_grant: recorded,
    grant: held.grant,
  };
  for (const answer of answers)
    await rehearsal.expectRefused(kind === "server" ? "server_revoked" : "grant_ended", target, answer);
  if (recorded < answers.length) throw new Breach("a refusal was not recorded with its grant's id");
}

async function operate({ door }: Rehearsal, path: string, body: object): Promise<void> {
  const { code, message } = await door.request("POST", path, OPERATOR, body);
  if (code) throw new Breach(`the operator's POST ${path} got ${code}: ${message}`);
}
