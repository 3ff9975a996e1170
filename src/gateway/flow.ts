/** The label check, which is part of every admission. */

import type { HeldLabel } from "../model/labels.ts";
import type { CallRecord } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import { labelsAccepted, labelsBrought } from "../policy/labels.ts";
import { now } from "../store/clock.ts";
import type { FlowCheck } from "../store/store.ts";
import type { Capability } from "./capability.ts";
import type { Checked } from "./ticket.ts";

/** The labels that the run is known to hold and the call's tool does not accept. */
export function labelsInTheWay(capability: Capability, { tool, args, released = [] }: Checked): HeldLabel[] {
  const flow = capability.labels.size > 0 && capability.policy.flows.get(tool.id);
  if (!flow) return [];
  const accepted = labelsAccepted(flow, args, now());
  return [...capability.labels.values()].filter(
    ({ label }) => !accepted.includes(label) && !released.includes(label),
  );
}

/** What the store must check and add. `sends` is false where no word of the caller's goes upstream. */
export function flowCheck(
  capability: Capability,
  checked: Checked,
  record: CallRecord,
  sends: boolean,
): FlowCheck | undefined {
  const { tool, permit, args, released, brings } = checked;
  const flow = capability.policy.flows.get(tool.id);
  if (!flow) return undefined;
  const [blocking] = sends ? labelsInTheWay(capability, checked) : [];
  if (blocking) throw flowDenied(capability, checked, blocking);
  const accepted = labelsAccepted(flow, args, now());
  const brought = checked.isUnseen ? [] : labelsBrought(flow, permit, brings);
  if (brought.length > 0) record.labels = brought;
  if (released?.length) record.released = released;
  return {
    holders: capability.labelHolders,
    accepts: !sends ? undefined : released ? [...accepted, ...released] : accepted,
    // Those that this process has seen reach the disk need not go there again.
    adds: brought
      .filter((label) => !capability.brought.has(label))
      .map((label) => ({ label, tool: tool.id, decision: record.decision })),
  };
}

export function flowDenied(
  { policy }: Capability,
  { tool }: Checked,
  { label, tool: origin, decision }: HeldLabel,
): Refusal {
  const source = policy.catalog.tools.get(origin)?.listedName ?? origin;
  const message = `this run holds data labelled "${label}", from its call of ${source} (${decision}), and ${tool.listedName} does not accept that label here.`;
  const path = ["servers", tool.server, ...(tool.kind === "tool" ? ["tools", tool.name] : [])];
  return new Refusal("flow_denied", message, {
    reason: `${label} from ${decision}`,
    rule: policy.config.sourceOf(path),
  });
}
