// Usage: node echo-stdio.mjs [TOOL_COUNT]
import { answer, echoTools } from "./echo.mjs";
import { onLines } from "./lines.mjs";

const tools = echoTools(process.argv[2]);

onLines(process.stdin, (lines) => {
  const replies = lines.map((line) => answer(line, tools)).filter(Boolean);
  if (replies.length > 0) process.stdout.write(`${replies.join("\n")}\n`);
});
