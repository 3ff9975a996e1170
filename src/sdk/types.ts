/** What the SDK takes and gives. With an agent's type from `remit types`, names and arguments are checked. */
import type { CallToolResult } from "@modelcontextprotocol/client";
import type { z } from "zod";
import type { manifestRequest } from "../broker/requests.ts";
import type { RecordedRequest } from "../deployment/capability-requests.ts";
import type { ExactNumber, JsonObject } from "../model/json.ts";

/** The shape that `remit types` generates for each agent. By itself it allows any name. */
export interface AgentTypes {
  name: string;
  inputs: object;
  /** For each step: the steps that can be entered from it, and its tools' arguments by either name. */
  steps: Record<string, { enters: string; tools: Record<string, object> }>;
}

export type StepOf<Agent extends AgentTypes> = keyof Agent["steps"] & string;

export type ToolOf<Agent extends AgentTypes, Step extends StepOf<Agent>> = Step extends unknown
  ? keyof Agent["steps"][Step]["tools"] & string
  : never;

export type ArgumentsOf<Agent extends AgentTypes, Step extends StepOf<Agent>, Name> = Step extends unknown
  ? Name extends keyof Agent["steps"][Step]["tools"]
    ? Lossless<Agent["steps"][Step]["tools"][Name]>
    : never
  : never;

/** Wherever a number goes, one with more digits than a double holds can too. */
type Lossless<Value> = Value extends number
  ? number extends Value
    ? number | bigint | ExactNumber
    : Value
  : Value extends object
    ? { [Key in keyof Value]: Lossless<Value[Key]> }
    : Value;

type Written = z.input<typeof manifestRequest>;

/** A sub-agent's objective and authority. `allow` and `budget` are written as in remit.yaml. */
export interface Manifest extends Omit<Written, "budget"> {
  budget?: Partial<NonNullable<Written["budget"]>>;
}

export interface StepRequest<Agent extends AgentTypes = AgentTypes> {
  inputs?: Lossless<Agent["inputs"]>;
  /** The user's ID token or access token. A newer one extends the run's login. */
  user_token?: string;
  /** Less than the step permits, written as in remit.yaml. */
  allow?: Manifest["allow"];
}

export interface StartRequest<Agent extends AgentTypes = AgentTypes> extends StepRequest<Agent> {
  /** A name, where the agent takes one on its orchestrator's word. */
  user?: string;
  tenant?: string;
  purpose?: string;
}

export interface OnceOptions {
  /** A repeat with the same key gets the first answer, and does nothing again. */
  idempotencyKey?: string;
}

export interface CallOptions extends OnceOptions {
  signal?: AbortSignal;
}

export interface WaitOptions {
  signal?: AbortSignal;
  /** Default: until the plan expires. */
  timeoutMs?: number;
}

export type ToolResult = CallToolResult;

export interface Tool {
  /** As a model sees it: `shop__get_order`. */
  name: string;
  title?: string;
  description?: string;
  /** Narrowed to what the grant allows. */
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  annotations?: JsonObject;
  call(args?: unknown, options?: CallOptions): Promise<ToolResult>;
}

export interface CapabilityRequest<Agent extends AgentTypes = AgentTypes> extends RecordedRequest {
  from: StepOf<Agent>;
  step: StepOf<Agent>;
}

/** `true`, or what to enter with, enters the step. Anything else declines, and text tells the model why. */
export type RequestDecision<Agent extends AgentTypes = AgentTypes> =
  boolean | string | StepRequest<Agent> | undefined;

export interface ToolsOptions<Agent extends AgentTypes = AgentTypes> {
  /** Adds the tool with which the model asks for another step. */
  onRequest?(request: CapabilityRequest<Agent>): RequestDecision<Agent> | Promise<RequestDecision<Agent>>;
}
