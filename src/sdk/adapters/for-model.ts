/** Tools and their results in the plain JSON that frameworks store and send to a model. */
import type { ContentBlock } from "@modelcontextprotocol/client";
import type { PlanView } from "../../broker/approvals/view.ts";
import { stringifyJson } from "../../model/json.ts";
import type { RefusalCode } from "../../model/refusal.ts";
import { RefusalError, UpstreamError } from "../errors.ts";
import type { Tool, ToolResult } from "../types.ts";

export type Part = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

export interface ToolOutput {
  content: Part[];
  isError: boolean;
  /** For the orchestrator. The model reads only `content`. */
  refusal?: { code: RefusalCode; decision?: string; plan?: string };
}

/** A bound that a double cannot hold is rounded here. Remit still checks the exact one. */
export function schemaOf({ inputSchema }: Tool): Record<string, unknown> {
  return JSON.parse(stringifyJson(inputSchema));
}

/** Refusals and a server's errors become results, which a model can act on. */
export async function outputOf(call: Promise<ToolResult>): Promise<ToolOutput> {
  try {
    const { content = [], structuredContent, isError = false } = await call;
    const onlyStructured = content.length === 0 && structuredContent !== undefined;
    return {
      content: onlyStructured ? [text(stringifyJson(structuredContent))] : content.map(partOf),
      isError,
    };
  } catch (error) {
    if (error instanceof UpstreamError) return { content: [text(error.message)], isError: true };
    if (!(error instanceof RefusalError)) throw error;
    const { code, decision, plan, message } = error;
    return { content: [text(message)], isError: true, refusal: { code, decision, plan } };
  }
}

export function textOf(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

export function hasImages(parts: Part[]): boolean {
  return parts.some(({ type }) => type === "image");
}

/** The plan that a refused call waits as. */
export function awaitedPlan(error: unknown): string | undefined {
  return error instanceof RefusalError && error.code === "approval_required" ? error.plan : undefined;
}

/** The same call now runs, or is refused with the person's reason. */
export function isDecided({ state }: PlanView): boolean {
  return state === "approved" || state === "rejected";
}

function text(text: string): Part {
  return { type: "text", text };
}

function partOf(block: ContentBlock): Part {
  switch (block.type) {
    case "text":
      return text(block.text);
    case "image":
      return { type: "image", data: block.data, mimeType: block.mimeType };
    case "audio":
      return text(`[${block.mimeType}, not shown]`);
    case "resource":
      return text("text" in block.resource ? block.resource.text : `[${block.resource.uri}, not shown]`);
    default:
      return text(stringifyJson(block));
  }
}
