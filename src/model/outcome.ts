/** How an admitted call ended. `continued`: it became a task, or needs another round, and later records name it. */
export type Outcome = "ok" | "error" | "continued" | "cancelled" | "not_sent" | "unknown";
