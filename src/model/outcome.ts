/** How an admitted call ended. */
export type Outcome = "ok" | "error" | "cancelled" | "not_sent" | "unknown";
