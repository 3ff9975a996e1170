// The least that any relay must do: map request ids and pass messages on.
// Usage: node bare-relay.mjs '{"command": …, "args": […]}'
import { spawn } from "node:child_process";
import { onLines } from "./lines.mjs";
import { listen, reply } from "./listen.mjs";

const { command, args } = JSON.parse(process.argv[2]);
const upstream = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const waiting = new Map();
let lastId = 0;

function send(message) {
  // Requests that arrive in one turn of the event loop share one write.
  if (!upstream.stdin.writableCorked) {
    upstream.stdin.cork();
    setImmediate(() => upstream.stdin.uncork());
  }
  upstream.stdin.write(`${JSON.stringify(message)}\n`);
}

onLines(upstream.stdout, (lines) => {
  for (const line of lines) {
    const message = JSON.parse(line);
    const { id, response } = waiting.get(message.id);
    waiting.delete(message.id);
    reply(response, JSON.stringify({ ...message, id }));
  }
});

listen((body, response) => {
  const message = JSON.parse(body);
  if (message.id === undefined) return reply(response);
  waiting.set(++lastId, { id: message.id, response });
  send({ ...message, id: lastId });
});
