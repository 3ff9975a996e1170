import { MockLanguageModelV3, simulateReadableStream } from "ai/test";

/** A model that makes these calls, one a turn, and then stops. */
export function scriptedModel(calls) {
  let turn = 0;
  function next() {
    const [toolName, args] = calls[turn++] ?? [];
    return {
      content: toolName
        ? [{ type: "tool-call", toolCallId: `call-${turn}`, toolName, input: JSON.stringify(args) }]
        : [],
      finishReason: { unified: toolName ? "tool-calls" : "stop" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  }
  return new MockLanguageModelV3({
    doGenerate: async () => next(),
    async doStream() {
      const { content, finishReason, usage } = next();
      return {
        stream: simulateReadableStream({ chunks: [...content, { type: "finish", finishReason, usage }] }),
      };
    },
  });
}
