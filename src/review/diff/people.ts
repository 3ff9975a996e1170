/** Who can use which tools, and who can approve. */
import { approvingRoles } from "../../config/plan-references.ts";
import { own } from "../../model/json.ts";
import { listSome } from "../../model/text.ts";
import { hasUnlistedUsers } from "../../policy/identify.ts";
import type { Policy } from "../../policy/policy.ts";
import { type Comparison, differ } from "./changes.ts";

interface Group {
  who: string[];
  before: string[];
  after: string[];
  path: string[];
}

function assertedRoles({ agents }: Policy): string[] {
  return [...agents.values()].flatMap((agent) => agent.assertedRoles ?? []);
}

export function comparePeople(comparison: Comparison): void {
  const { before, after } = comparison;
  const [oldUsers, users] = [before.config.spec.users, after.config.spec.users];
  // People with the same roles, before and after, are told of together.
  const groups = new Map<string, Group>();
  const add = (who: string, earlier: string[], later: string[], path: string[]): void => {
    const key = JSON.stringify([earlier, later]);
    const group = groups.get(key) ?? { who: [], before: earlier, after: later, path };
    groups.set(key, group);
    group.who.push(who);
  };

  for (const name of Object.keys({ ...oldUsers, ...users })) {
    const [old, user] = [own(oldUsers, name), own(users, name)];
    // Someone who is no longer listed can still be asserted.
    add(name, old?.roles ?? [], user?.roles ?? assertedRoles(after), ["users", name]);
    if (old && user) comparison.rest(old, user, ["roles"], ["users", name]);
    else if (
      hasUnlistedUsers(after.config.spec) &&
      (old?.tenant ?? old?.attributes ?? user?.attributes) !== undefined
    )
      comparison.unproven(
        ["users", name],
        `${name} can still start runs, with another tenant or other attributes.`,
      );
  }
  for (const [name, { assertedRoles: roles }] of after.agents) {
    const earlier = before.agents.get(name)?.assertedRoles;
    if (roles || earlier)
      add(`anyone whom ${name}'s orchestrator names`, earlier ?? [], roles ?? [], ["agents", name, "users"]);
  }
  for (const [name, { roles, default_roles }] of Object.entries(after.config.spec.identity.users)) {
    // A change to the mapping itself is reported with the rest of `identity`.
    for (const role of new Set([...Object.values(roles).flat(), ...default_roles]))
      add(`users of ${name} with the role ${role}`, [role], [role], ["roles", role]);
  }

  const approving = approvingRoles(after.config.spec);
  for (const group of groups.values()) {
    const who = listSome(group.who, 5);
    const { path } = group;
    const [had, has] = [before.toolsOf(group.before), new Set(after.toolsOf(group.after))];
    comparison.heirs(
      had.filter((id) => !has.has(id)),
      (id) => has.has(id),
      path,
    );
    comparison.sets(
      had,
      has,
      path,
      (tools, gained) => `The roles of ${who} ${gained ? "now" : "no longer"} include ${listSome(tools)}.`,
    );
    const [could, can] = [group.before, group.after].map((roles) =>
      roles.filter((role) => approving.includes(role)),
    ) as [string[], string[]];
    comparison.sets(
      could,
      can,
      path,
      (roles, gained) => `${who} can ${gained ? "now" : "no longer"} approve as ${listSome(roles)}.`,
    );
    if (after.hasPolicies && differ(group.before.toSorted(), group.after.toSorted()))
      comparison.unproven(path, `The roles of ${who} have changed, and policies can read them.`);
  }
}
