/** `agent-remit/langgraph`: a node is a step of a run. See docs/frameworks.md. */
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { canonicalJson } from "../../model/json.ts";
import { toJson } from "../../model/to-json.ts";
import type { Remit } from "../remit.ts";
import type { Run } from "../run.ts";
import type { AgentTypes, StepOf, StepRequest } from "../types.ts";
import { NodeStep } from "./node-step.ts";

export type { ApprovalAnswer, ApprovalInterrupt } from "./approval-interrupt.ts";
export type { NodeStep };

export interface NodeOptions<State, Agent extends AgentTypes = AgentTypes> {
  /** Default: the node's name. */
  step?: StepOf<Agent>;
  /** The inputs, or the narrower `allow`, to enter the step with. */
  enter?(state: State): StepRequest<Agent>;
}

/** Nodes that run side by side share one grant, since a second would end the first. */
interface Visit {
  step: string;
  request: string;
  run: Promise<Run>;
  nodes: number;
}

const visitsByRemit = new WeakMap<object, Map<string, Visit>>();

/** A node that works in a step of the run whose id is `state.run`. No token enters the state. */
export function remitNode<State extends { run: string }, Update, Agent extends AgentTypes = AgentTypes>(
  remit: Remit<Agent>,
  work: (state: State, step: NodeStep, config: LangGraphRunnableConfig) => Update | Promise<Update>,
  options: NodeOptions<State, NoInfer<Agent>> = {},
): (state: State, config: LangGraphRunnableConfig) => Promise<Update> {
  const visits = visitsByRemit.get(remit) ?? new Map<string, Visit>();
  visitsByRemit.set(remit, visits);

  return async (state, config) => {
    const task = config.executionInfo?.taskId;
    if (!task) throw new TypeError("A remitNode runs only as a node of a graph.");
    const id = state.run;
    if (typeof id !== "string") throw new TypeError("The graph's state needs `run`, the id of a Remit run.");
    const step = options.step ?? String(config.metadata?.langgraph_node);
    const asked = options.enter?.(state) as StepRequest | undefined;
    const request = canonicalJson(toJson(asked ?? {}));

    const visit = visits.get(id) ?? {
      step,
      request,
      run: enter(remit as unknown as Remit, id, step, asked),
      nodes: 0,
    };
    if (visit.step !== step || visit.request !== request) {
      throw new Error(
        `A run is in one step at a time, and another node holds it in ${visit.step}. Give parallel nodes the same \`step\` and \`enter\`.`,
      );
    }
    visits.set(id, visit);
    visit.nodes++;
    let nodeStep: NodeStep | undefined;
    try {
      nodeStep = new NodeStep(await visit.run, task, config.signal);
      return await work(state, nodeStep, config);
    } finally {
      // An interrupt in one call leaves those beside it under way.
      await nodeStep?.settled();
      if (--visit.nodes === 0) visits.delete(id);
    }
  };
}

async function enter(remit: Remit, id: string, step: string, request?: StepRequest): Promise<Run> {
  const run = await remit.resume(id);
  return run.step === step && !request ? run : run.enter(step, request);
}
