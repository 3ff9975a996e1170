import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { defer } from "./cleanup.mjs";
import { projectFile } from "./processes.mjs";

const OPENING = {
  protocolVersion: "2025-06-18",
  capabilities: {},
  clientInfo: { name: "bench", version: "1" },
};

/** A child that speaks JSON lines, and reports its own CPU time. */
export function startStdio(args, env) {
  const child = spawn(process.execPath, ["--import", projectFile("bench/harness/probe.mjs"), ...args], {
    cwd: projectFile(""),
    env,
    stdio: ["pipe", "pipe", "inherit", "ipc"],
  });
  const exited = once(child, "exit");
  const waiting = new Map();
  let lastId = 0;
  const lines = createInterface({ input: child.stdout }).on("line", (line) => {
    const { id, result } = JSON.parse(line);
    waiting.get(id)?.(result);
    waiting.delete(id);
  });
  lines.on("close", () => {
    for (const resolve of waiting.values()) resolve(undefined);
  });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const ask = (method, params) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      send({ id: lastId, method, params });
    });
  const stop = () => child.stdin.end() && exited;
  defer(stop);
  return {
    next: () => once(lines, "line"),
    ask,
    stop,
    async greet() {
      await ask("initialize", OPENING);
      send({ method: "notifications/initialized" });
    },
    async usage() {
      child.send("usage");
      return (await once(child, "message"))[0];
    },
  };
}
