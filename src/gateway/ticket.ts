import type { Json, JsonObject } from "../model/json.ts";
import type { Release } from "../model/labels.ts";
import type { Charge } from "../model/meters.ts";
import type { KnownObject } from "../model/objects.ts";
import type { Plan } from "../model/plan.ts";
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Obligations } from "../policy/layers/question.ts";
import type { Once, SeenGrant } from "../store/store.ts";

/** Takes out of a result what policies hide. `keep` returns nothing for a value that cannot be shown at all. */
export interface Sifting {
  keep(value: Json): Json | undefined;
  /** The result lists objects, and must not tell whether any were hidden. */
  isList?: boolean;
  /** The result listed more objects than could be judged. */
  cut?: boolean;
}

/** Gets the JSON values of a result. */
export type Sieve = (parts: Json[]) => Promise<Sifting>;

/** A call whose arguments are within its permit. */
export interface Checked {
  tool: Tool;
  permit: Permit;
  args: JsonObject;
  /** What makes two calls the same plan, where that is less than all the arguments. */
  identity?: JsonObject;
  /** Labels that this call brings, beyond those of its tool. */
  brings?: string[];
  /** Labels that the tool does not accept, and that are let through for this call. */
  released?: string[];
  /** Why a person is asked, beyond the tool's own rule. */
  releases?: Release[];
  newRecipients?: string[];
  /** For a write: the objects that it names, as they were just looked up. */
  attributes?: KnownObject[];
  /** What policies demand of it. The other members here carry that out. */
  obligations?: Obligations;
  /** Meters that a policy adds. */
  counted?: Charge[];
  sieve?: Sieve;
  /** Whether a policy has made `permit` narrower than the grant's, which is all that a task's result is held to. */
  isObliged?: boolean;
  /** For a look-up, whose result no model gets. It brings no label. */
  isUnseen?: boolean;
  /** The grants that approvals issued for it. */
  approvals?: SeenGrant[];
}

/** A call that has passed every check but admission. */
export interface Ticket extends Checked {
  charges: Charge[];
  /** False for a read, and for a dry run. */
  changes: boolean;
  /** The plan that it carries out, as stored now. */
  plan?: Plan;

  once?: Once;
  /** For a further round of a call: which one, and the state that the server handed out. */
  round?: number;
  requestState?: Json;
  /** The keys of the questions that the last round asked. */
  asked?: string[];
}

export function needsPlanner({ tool, permit }: Checked): boolean {
  return (permit.approval ?? permit.preview_only ?? permit.plans) !== undefined || tool.needsPreview;
}

/** Something changed between a look at the store and the commit. The call is decided afresh. */
export class Outdated extends Error {}
