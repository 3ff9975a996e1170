/** `agent-remit/verify`: a tool service checks Remit's capabilities itself. See docs/tool-owners.md. */
export { ExactNumber } from "../model/json.ts";
export { Refusal, type RefusalCode } from "../model/refusal.ts";
export { type Describe, guardExpress, guardFetch } from "./http.ts";
export { guardMcp } from "./mcp.ts";
export type { OfflineOptions } from "./offline.ts";
export { type Presented, type ToolCall, type Verified, Verifier, type VerifierOptions } from "./verifier.ts";
