import { setTimeout as sleep } from "node:timers/promises";
import type { PlanView } from "../broker/approvals/view.ts";
import type { IssuedGrant, RunState } from "../broker/broker.ts";
import { RequestError } from "../model/request-error.ts";
import { listSome } from "../model/text.ts";
import { toJson } from "../model/to-json.ts";
import type { Access, Backend, Delegator } from "./backend.ts";
import { Child, Holder, toolFor } from "./holder.ts";
import { Lease } from "./lease.ts";
import type {
  AgentTypes,
  CapabilityRequest,
  OnceOptions,
  StepOf,
  StepRequest,
  Tool,
  ToolResult,
  ToolsOptions,
  WaitOptions,
} from "./types.ts";

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 2000;

/** One task for one user, as its orchestrator holds it. */
export class Run<
  Agent extends AgentTypes = AgentTypes,
  Step extends StepOf<Agent> = StepOf<Agent>,
> extends Holder<Agent, Step> {
  readonly id: string;
  readonly #backend: Backend;
  readonly #lease: Lease;
  #hasEnded = false;

  constructor(backend: Backend, grant: IssuedGrant) {
    super();
    this.id = grant.run;
    this.#backend = backend;
    this.#lease = new Lease(backend, grant);
  }

  get step(): Step {
    return this.#lease.grant.step as Step;
  }

  /** The last step's grant ends, with its sub-agents. Returns this same run, typed for the new step. */
  async enter<Next extends Agent["steps"][Step]["enters"] & StepOf<Agent>>(
    step: Next,
    request: StepRequest<Agent> = {},
    { idempotencyKey }: OnceOptions = {},
  ): Promise<Run<Agent, Next>> {
    await this.#enter(step, request, idempotencyKey);
    return this as unknown as Run<Agent, Next>;
  }

  override async tools({ onRequest }: ToolsOptions<Agent> = {}): Promise<Tool[]> {
    const tools = await super.tools();
    const definition = onRequest && (await this.#backend.requestTool(this.id)).tool;
    return definition ? [...tools, toolFor(definition, (args) => this.#request(args, onRequest))] : tools;
  }

  /** Its step, inputs, labels and open plans. */
  state(): Promise<RunState> {
    return this.#backend.describe(this.id);
  }

  async plan(id: string): Promise<PlanView> {
    const plan = await this.#backend.plan(id);
    if (plan.run !== this.id) throw new RequestError("not_found", `The plan ${id} belongs to another run.`);
    return plan;
  }

  /** Returns the plan once it is no longer pending. If it is `approved`, make the same call again. */
  async waitForApproval(id: string, { signal, timeoutMs = Infinity }: WaitOptions = {}): Promise<PlanView> {
    const deadlineMs = Date.now() + timeoutMs;
    for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(pauseMs * 1.5, SLOWEST_POLL_MS)) {
      signal?.throwIfAborted();
      const plan = await this.plan(id);
      if (plan.state !== "pending") return plan;
      const leftMs = deadlineMs - Date.now();
      if (leftMs <= 0) throw new DOMException(`The plan ${id} is still pending.`, "TimeoutError");
      // An abort ends the pause, and is thrown above with its own reason.
      await sleep(Math.min(pauseMs, leftMs), undefined, { signal }).catch(() => {});
    }
  }

  /** Attests that the user agreed to the plan with this hash. It never stands in for a signature. */
  async confirm(id: string, hash: string): Promise<PlanView> {
    await this.plan(id);
    return this.#backend.confirm(id, toJson({ hash }));
  }

  async decline(id: string, reason?: string): Promise<PlanView> {
    await this.plan(id);
    return this.#backend.decline(id, toJson({ reason }));
  }

  /** Ends all its grants, and cancels its plans. */
  async end(): Promise<void> {
    if (!this.#hasEnded) await this.#backend.end(this.id);
    this.#hasEnded = true;
  }

  /** Ends the run, unless a plan waits for a person or, approved, for its call. `resume` then takes it up. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#hasEnded && (await this.state()).open_plans.length === 0) await this.end();
  }

  protected get delegator(): Delegator {
    return this.#backend;
  }

  protected use<Result>(work: (access: Access) => Promise<Result>): Promise<Result> {
    return this.#lease.use(work);
  }

  protected childFor(grant: IssuedGrant): Child<Agent, Step> {
    return new Child(grant, (issued) => this.#backend.access(issued));
  }

  #enter(step: string, request: StepRequest<Agent>, key?: string): Promise<void> {
    const body = toJson({ ...request, step });
    return this.#lease.change(() => this.#backend.enter(this.id, body, key));
  }

  async #request(args: unknown, decide: Required<ToolsOptions<Agent>>["onRequest"]): Promise<ToolResult> {
    let request: CapabilityRequest<Agent>;
    try {
      request = await this.#backend.request(this.id, toJson(args ?? {}));
    } catch (error) {
      if (error instanceof RequestError) return textResult(`Refused: ${error.message}`, true);
      throw error;
    }
    const { step } = request;
    const before = this.step;
    const decision = await decide(request);
    // The orchestrator may have entered the step by itself.
    const hasEntered = this.step === step && before !== step;
    if (!hasEntered) {
      if (!decision || typeof decision === "string")
        return textResult(`Refused: ${decision || `the request for the step ${step} was declined.`}`, true);
      await this.#enter(step, decision === true ? {} : decision);
    }
    const names = (await super.tools()).map(({ name }) => name);
    return textResult(
      `The run is now in the step ${step}. Its tools: ${listSome(names, 50) || "none"}.`,
      false,
    );
  }
}

function textResult(text: string, isError: boolean): ToolResult {
  return { content: [{ type: "text", text }], isError };
}
