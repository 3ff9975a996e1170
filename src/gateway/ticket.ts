import type { Json, JsonObject } from "../model/json.ts";
import type { Charge } from "../model/meters.ts";
import type { Plan } from "../model/plan.ts";
import type { Permit } from "../model/scope.ts";
import type { Tool } from "../policy/catalog.ts";
import type { Once, SeenGrant } from "../store/store.ts";

/** A call whose arguments are within its permit. */
export interface Checked {
  tool: Tool;
  permit: Permit;
  args: JsonObject;
  /** What makes two calls the same plan, where that is less than all the arguments. */
  identity?: JsonObject;
}

/** A call that has passed every check but admission. */
export interface Ticket extends Checked {
  charges: Charge[];
  /** False for a read, and for a dry run. */
  changes: boolean;
  /** The plan that it carries out, as stored now. */
  plan?: Plan;
  /** The grant that an approval issued for it. */
  approval?: SeenGrant;
  once?: Once;
  /** For a further round of a call: which one, and the state that the server handed out. */
  round?: number;
  requestState?: Json;
}

/** Something changed between a look at the store and the commit. The call is decided afresh. */
export class Outdated extends Error {}
