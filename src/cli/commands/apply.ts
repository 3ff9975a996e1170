import { applyPolicy } from "../../deployment/applied.ts";
import { readPins } from "../../deployment/pins.ts";
import { openSite } from "../../deployment/site.ts";
import { plural } from "../../model/text.ts";
import { Policy } from "../../policy/policy.ts";
import { type CommonOptions, print } from "../output.ts";
import { operatorName } from "../with-state.ts";

/** It reads the files just as a node will, variables included, and starts no server. */
export async function apply(options: CommonOptions): Promise<void> {
  const site = await openSite({ config: options.config, mustExist: true });
  try {
    const { config, launches, state } = site;
    const policy = new Policy(config, launches, (await readPins(config, state.store.settings)) ?? new Map());
    const ended = await applyPolicy(site, policy, operatorName());
    await state.checkpoint();
    await print(
      options,
      { policy: policy.version, changed: ended !== undefined, ended: ended ?? 0 },
      ended === undefined
        ? `${policy.version} is already applied.`
        : `Applied ${policy.version}. That ended ${plural(ended, "live grant")}.`,
    );
  } finally {
    await site.close();
  }
}
