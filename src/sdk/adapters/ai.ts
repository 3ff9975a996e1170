/** `agent-remit/ai`: a run's tools for the Vercel AI SDK. See docs/frameworks.md. */
import {
  type Tool as AiTool,
  dynamicTool,
  jsonSchema,
  NoSuchToolError,
  type ToolCallRepairFunction,
  type ToolSet,
} from "ai";
import type { PlanView } from "../../broker/approvals/view.ts";
import type { Child } from "../holder.ts";
import { Run } from "../run.ts";
import type { AgentTypes, StepOf, Tool, ToolResult, ToolsOptions } from "../types.ts";
import {
  awaitedPlan,
  hasImages,
  isDecided,
  outputOf,
  schemaOf,
  type ToolOutput,
  textOf,
} from "./for-model.ts";

export type { ToolOutput };

export interface RemitToolsOptions<Agent extends AgentTypes = AgentTypes> extends ToolsOptions<Agent> {
  /** Your own tools, which Remit does not guard. */
  tools?: ToolSet;
  /** Holds a call that needs approval. If the plan is decided when this returns, the call is made again. */
  onApproval?(plan: PlanView, options: { signal?: AbortSignal }): unknown;
}

/** To spread into `generateText`, `streamText` or `ToolLoopAgent`. */
export interface RemitTools {
  /** Changes in place, since the AI SDK takes no new tools between steps. A copy goes stale. */
  tools: ToolSet;
  prepareStep(): Promise<undefined>;
  experimental_repairToolCall: ToolCallRepairFunction<ToolSet>;
}

export async function remitTools<Agent extends AgentTypes, Step extends StepOf<Agent>>(
  typedHolder: Run<Agent, Step> | Child<Agent, Step>,
  { tools: ownTools = {}, onRequest, onApproval }: RemitToolsOptions<NoInfer<Agent>> = {},
): Promise<RemitTools> {
  // A model's names and arguments have no types.
  const holder = typedHolder as unknown as Run | Child;
  const run = holder instanceof Run ? holder : undefined;
  if (!run && (onRequest || onApproval))
    throw new TypeError(
      "onRequest and onApproval need a run: a sub-agent decides on neither steps nor plans.",
    );
  // No prototype, so that a model which calls `constructor` finds nothing.
  const tools: ToolSet = Object.create(null);

  async function callWithApproval(tool: Tool, args: unknown, signal?: AbortSignal): Promise<ToolResult> {
    try {
      return await tool.call(args, { signal });
    } catch (error) {
      const id = awaitedPlan(error);
      if (!id || !run || !onApproval) throw error;
      const plan = await run.plan(id);
      if (plan.state === "pending") await onApproval(plan, { signal });
      if (!isDecided(await run.plan(id))) throw error;
      return tool.call(args, { signal });
    }
  }

  function adapt(tool: Tool): AiTool {
    return dynamicTool({
      title: tool.title,
      description: tool.description,
      // With no validator: Remit checks the arguments, explains, and records a refusal.
      inputSchema: jsonSchema(schemaOf(tool)),
      execute: (args, { abortSignal }) => outputOf(callWithApproval(tool, args, abortSignal)),
      toModelOutput: ({ output }) => modelOutput(output as ToolOutput),
    });
  }

  async function prepareStep(): Promise<undefined> {
    const listed = await (run ? run.tools({ onRequest } as ToolsOptions) : holder.tools());
    const clash = listed.find(({ name }) => Object.hasOwn(ownTools, name));
    if (clash) throw new TypeError(`Remit lists a tool named ${clash.name}. Rename your own.`);
    for (const name of Object.keys(tools)) delete tools[name];
    Object.assign(tools, ownTools);
    for (const tool of listed) tools[tool.name] = adapt(tool);
  }

  await prepareStep();
  return {
    tools,
    prepareStep,
    // The AI SDK would answer a call to an unlisted tool by itself, and the journal would miss the attempt.
    async experimental_repairToolCall({ toolCall, error }) {
      if (!NoSuchToolError.isInstance(error)) return null;
      const name = toolCall.toolName;
      tools[name] ??= adapt({
        name,
        inputSchema: {},
        call: (args, options) => holder.call(name, args as object, options),
      });
      return toolCall;
    },
  };
}

function modelOutput({ content, isError }: ToolOutput): ReturnType<Required<AiTool>["toModelOutput"]> {
  if (isError || !hasImages(content))
    return { type: isError ? "error-text" : "text", value: textOf(content) };
  return {
    type: "content",
    value: content.map((part) =>
      part.type === "text" ? part : { type: "image-data", data: part.data, mediaType: part.mimeType },
    ),
  };
}
