/** The package's entry. See docs/sdk.md. */

import type { FunctionTool } from "../upstreams/function.ts";
import type { OpenOptions } from "./embedded.ts";
import type { KeyPair } from "./prover.ts";
import { Remit } from "./remit.ts";
import { type Credential, remoteBackend } from "./remote.ts";
import type { AgentTypes } from "./types.ts";

export type { PlanView as Plan } from "../broker/approvals/view.ts";
export type { RunState } from "../broker/broker.ts";
export type { ArtifactView as Artifact } from "../broker/delegations.ts";
export { ExactNumber, parseJson, stringifyJson } from "../model/json.ts";
export type { RefusalCode } from "../model/refusal.ts";
export { RequestError, type RequestErrorCode } from "../model/request-error.ts";
export type { FunctionContext, Functions, FunctionTool } from "../upstreams/function.ts";
export { ConnectionError, RefusalError, UpstreamError } from "./errors.ts";
export type { Child } from "./holder.ts";
export type { Run } from "./run.ts";
export type * from "./types.ts";
export type { Credential, OpenOptions, Remit };

/** Uses the Remit that `remit serve` runs at `url`, as the agent that the credential names. */
export async function connect<Agent extends AgentTypes = AgentTypes>(
  url: string | URL,
  { credential, dpop }: { credential: Credential; dpop?: boolean | KeyPair },
): Promise<Remit<Agent>> {
  if (!credential) throw new TypeError("connect needs a credential: `remit token --agent NAME` prints one.");
  const prover = dpop
    ? await (await import("./prover.ts")).createProver(dpop === true ? undefined : dpop)
    : undefined;
  return new Remit(remoteBackend(url, credential, prover));
}

/** Runs Remit inside this process, from the remit.yaml at `config`. */
export async function open<Agent extends AgentTypes = AgentTypes>(
  config: string,
  options: OpenOptions<NoInfer<Agent>["name"]>,
): Promise<Remit<Agent>> {
  // Loaded here, so that a program which only connects needs no store, parser or validator.
  const { embeddedBackend } = await import("./embedded.ts");
  return new Remit(await embeddedBackend(config, options));
}

/** Types a function's arguments from its Standard Schema. */
export function defineTool<Args = Record<string, unknown>>(tool: FunctionTool<Args>): FunctionTool<Args> {
  return tool;
}
