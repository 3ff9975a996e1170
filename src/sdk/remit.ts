import { toJson } from "../model/to-json.ts";
import type { Backend } from "./backend.ts";
import { Run } from "./run.ts";
import type { AgentTypes, OnceOptions, StartRequest } from "./types.ts";

/** One agent's way into Remit, remote or embedded. */
export class Remit<Agent extends AgentTypes = AgentTypes> {
  readonly #backend: Backend;
  #closing: Promise<void> | undefined;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  async start(request: StartRequest<Agent>, { idempotencyKey }: OnceOptions = {}): Promise<Run<Agent>> {
    const grant = await this.#backend.start(toJson(request), idempotencyKey);
    // A repeated key is answered with the first grant, which the run may have left behind.
    const isBehind =
      idempotencyKey !== undefined && (await this.#backend.describe(grant.run)).grant !== grant.grant;
    return isBehind ? this.resume(grant.run) : new Run(this.#backend, grant);
  }

  /** Takes up a run in its present step, from any process. */
  async resume(runId: string): Promise<Run<Agent>> {
    return new Run(this.#backend, await this.#backend.renew(runId));
  }

  /** Runs are left as they are. */
  close(): Promise<void> {
    this.#closing ??= this.#backend.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
