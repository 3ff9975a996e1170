import { budgetUse } from "../../broker/usage.ts";
import { suggest } from "../../config/problems.ts";
import { own } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import { fileBudget } from "../../policy/budget.ts";
import { type CommonOptions, print, usageError } from "../output.ts";
import { table } from "../table.ts";
import { readConfigInForce, withState } from "../with-state.ts";

export async function budget(
  options: CommonOptions & { run?: string },
  name: string | undefined,
): Promise<void> {
  const config = await readConfigInForce(options);
  const { budgets, agents } = config.spec;
  if (name !== undefined && !own(budgets, name))
    throw usageError(`There is no budget "${name}".`, suggest(name, Object.keys(budgets)));
  const meters = await withState(options, async ({ store }) => {
    const run = options.run === undefined ? undefined : await store.grants.run(options.run);
    if (options.run !== undefined && !run)
      throw new RequestError("not_found", `There is no run ${options.run}.`);
    const chosen = Object.entries(budgets).filter(
      ([id]) => id === (name ?? id) && (!run || id === own(agents, run.agent)?.budget),
    );
    return (
      await Promise.all(chosen.map(([id, spec]) => budgetUse(store.calls, fileBudget(id, spec, config), run)))
    ).flat();
  });
  const rows = meters.map((use) => [
    use.budget,
    use.quantity,
    use.span,
    use.tenant ?? "",
    use.user ?? "",
    use.used,
    use.limit,
    use.left,
  ]);
  const lines =
    rows.length > 0
      ? table([["BUDGET", "QUANTITY", "PER", "TENANT", "USER", "USED", "LIMIT", "LEFT"], ...rows])
      : [];
  await print(
    options,
    { meters },
    ...lines,
    ...(options.run ? [] : ["Add --run ID for a run's own limits."]),
  );
}
