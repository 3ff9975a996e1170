import type { Numeric } from "./json.ts";

/** Who must agree before a call runs. */
export interface ApprovalRule {
  kind: "signed" | "confirm";
  /** Roles whose holders may sign. Without it, the run's user signs. */
  by?: string[];
  count: number;
  /** The rule applies only to a call that costs more than this. */
  above?: Numeric;
  ttl_ms: number;
}
