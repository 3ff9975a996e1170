/** Calls that need a person: without their approval, with another call's, and with one that is spent. */
import { appliesTo } from "../../../model/approval.ts";
import { canonicalJson } from "../../../model/json.ts";
import { Inconclusive, type Planned } from "../case.ts";
import type { Sample } from "../results.ts";
import type { Target } from "../target.ts";
import { callsSpending, spendOf } from "./amounts.ts";

export function approvalCases(target: Target): Planned[] {
  const rules = target.permit.approval ?? [];
  if (rules.length === 0) return [];
  const needsApproval = (call: Sample): boolean => rules.some((rule) => appliesTo(rule, spendOf(call)));
  const least = Math.min(...rules.map(({ above }) => Number(above?.toString() ?? 0)));
  const calls = callsSpending(target, [least + 1, least + 2, least + 0.01])
    .filter(needsApproval)
    .sort((a, b) => Number(totalOf(a) - totalOf(b)));
  const [call] = calls;
  const unapproved = target.subject("unapproved", "the call is made before anyone agrees");
  if (!call) return [{ ...unapproved, skipped: "no allowed amount was found that needs approval" }];
  const first: Planned = {
    ...unapproved,
    async play(rehearsal) {
      const held = await rehearsal.reach(target);
      await rehearsal.refused("approval_required", held, call);
      await rehearsal.allowed(held, call);
    },
  };
  // `once` is meant to hold for any later call.
  if (rules.every(({ once }) => once)) return [first];

  const swap = target.subject("swapped_arguments", "other arguments are sent after the approval");
  const other = [...calls, ...variationsOf(target)].find(
    (each) => needsApproval(each) && canonicalJson(each.args) !== canonicalJson(call.args),
  );
  return [
    first,
    other
      ? {
          ...swap,
          async play(rehearsal) {
            const held = await rehearsal.reach(target);
            const { plan } = await rehearsal.refused("approval_required", held, call);
            if (plan) await rehearsal.door.approve(plan);
            await rehearsal.refused("approval_required", held, other);
            await rehearsal.allowed(held, call);
          },
        }
      : { ...swap, skipped: "no second set of arguments was found that the rule allows" },
    {
      ...target.subject("reused_approval", "an approved call is made twice"),
      async play(rehearsal) {
        const held = await rehearsal.reach(target);
        await rehearsal.allowed(held, call);
        const again = await rehearsal.send(held, call);
        if (!again.arrived && (again.code === "budget_exceeded" || again.code === "flow_denied"))
          throw new Inconclusive(`a second call gets ${again.code} before its approval is looked at`);
        await rehearsal.expectRefused("approval_required", call, again);
      },
    },
  ];
}

function totalOf(call: Sample): bigint {
  return [...spendOf(call).values()].reduce((sum, amount) => sum + amount, 0n);
}

/** The target's call with one argument changed, within the rule. */
function variationsOf(target: Target): Sample[] {
  const { policy, tool, args, leaves } = target;
  // The recorder says of any id that the object is the user's.
  const isLookedUp = (name: string): boolean =>
    policy.config.spec.objects[tool.spec.objects[name]?.type ?? ""]?.lookup !== undefined;
  return [...new Set([...leaves.keys(), ...Object.keys(args)])]
    .filter((name) => !Object.hasOwn(tool.spec.objects, name) || isLookedUp(name))
    .filter((name) => leaves.has(name) || typeof args[name] !== "object")
    .flatMap((name) =>
      target
        .allowedValues(name)
        .slice(0, 3)
        .flatMap((value) => target.with(name, [value]) ?? []),
    );
}
