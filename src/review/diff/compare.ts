/** What a change to the configuration means. It may call a harmless change widening, and never the reverse. */
import type { Policy } from "../../policy/policy.ts";
import { compareAgents } from "./agents.ts";
import { type Change, Comparison, differ } from "./changes.ts";
import { comparePeople } from "./people.ts";
import { compareServers } from "./servers.ts";
import { compareTools } from "./tools.ts";

/** Compared elsewhere, or without bearing on what is allowed. */
const JUDGED = [
  "servers",
  "roles",
  "users",
  "budgets",
  "agents",
  "labels",
  "limits",
  "protect",
  "secrets",
  "assertions",
  "include",
  "version",
];

export function compare(before: Policy, after: Policy): Change[] {
  const comparison = new Comparison(before, after);
  const [old, spec] = [before.config.spec, after.config.spec];
  compareAgents(comparison);
  const readsScope = after.layers.some(({ policies }) => policies.some(({ text }) => /\bscope\b/.test(text)));
  comparePeople(comparison);
  if (readsScope && comparison.changes.length > 0)
    comparison.unproven(["policies"], "Grants have changed, and a policy reads their scope.");
  compareServers(comparison);
  compareTools(comparison);
  comparison.rest(old.secrets, spec.secrets, [], ["secrets"]);

  const oldFiles = new Map(before.config.policyFiles.map(({ name, text }) => [name, text]));
  for (const { name, text, layer } of after.config.policyFiles) {
    if (oldFiles.has(name) && oldFiles.get(name) !== text)
      comparison.unproven(["policies", layer], `The policies in ${name} have changed.`);
  }
  for (const [name, value] of Object.entries(spec.limits)) {
    const earlier = old.limits[name as keyof typeof old.limits];
    if (value !== earlier)
      comparison.note(
        value > earlier,
        ["limits", name],
        `limits.${name} was ${earlier}, and is now ${value}.`,
      );
  }
  comparison.sets(
    old.protect,
    spec.protect,
    ["protect"],
    (files, gained) => `${files.join(", ")} is ${gained ? "now" : "no longer"} protected.`,
    true,
  );
  if (old.assertions.some((assertion) => spec.assertions.every((kept) => differ(kept, assertion)))) {
    comparison.unproven(["assertions"], "An assertion was changed or removed.");
  }
  comparison.rest(old, spec, JUDGED, []);
  return comparison.changes;
}
