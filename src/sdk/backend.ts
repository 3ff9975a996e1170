/** All that differs between a remote Remit and an embedded one. */
import type { PlanView } from "../broker/approvals/view.ts";
import type { IssuedGrant, RunState } from "../broker/broker.ts";
import type { ArtifactView } from "../broker/delegations.ts";
import type { RecordedRequest } from "../deployment/capability-requests.ts";
import type { Json, JsonObject } from "../model/json.ts";
import type { CallOptions, ToolResult } from "./types.ts";

export interface Delegator {
  delegate(parent: string, manifest: Json, key?: string): Promise<IssuedGrant>;
  artifact(child: string): Promise<ArtifactView>;
}

/** What the holder of one grant can do. */
export interface Access extends Delegator {
  readonly grant: IssuedGrant;
  list(): Promise<JsonObject[]>;
  /** `name` is a tool's id or its listed name. */
  call(name: string, args: Json, options: CallOptions): Promise<ToolResult>;
  finish(artifact: Json): Promise<unknown>;
}

/** What an agent's orchestrator can do. Failures are the SDK's exported errors. */
export interface Backend extends Delegator {
  start(body: Json, key?: string): Promise<IssuedGrant>;
  enter(run: string, body: Json, key?: string): Promise<IssuedGrant>;
  renew(run: string): Promise<IssuedGrant>;
  describe(run: string): Promise<RunState>;
  end(run: string): Promise<unknown>;
  requestTool(run: string): Promise<{ tool?: JsonObject }>;
  request(run: string, body: Json): Promise<RecordedRequest>;
  plan(plan: string): Promise<PlanView>;
  confirm(plan: string, body: Json): Promise<PlanView>;
  decline(plan: string, body: Json): Promise<PlanView>;
  access(grant: IssuedGrant): Access;
  close(): Promise<void>;
}
