import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { defer } from "./cleanup.mjs";

const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 20_000;
const probe = new URL("probe.mjs", import.meta.url).href;

export const projectFile = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Runs Node.js with `args` until the scenario ends. */
export function startNode(args, env = {}) {
  const child = spawn(process.execPath, ["--import", probe, ...args], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  const exited = once(child, "exit");
  defer(async () => {
    child.kill("SIGTERM");
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(timer);
  });

  const lines = createInterface({ input: child.stdout });
  const next = async (emitter, event) => {
    const [value] = await Promise.race([
      once(emitter, event, { signal: AbortSignal.timeout(START_TIMEOUT_MS) }),
      exited.then(([code, signal]) => {
        throw new Error(`node ${args.join(" ")} exited with ${signal ?? code}`);
      }),
    ]);
    return value;
  };
  return {
    nextLine: () => next(lines, "line"),
    usage() {
      child.send("usage");
      return next(child, "message");
    },
  };
}

/** Starts a server that prints `{"url": …}` when it is ready. */
export async function startServer(args, env) {
  const { nextLine, usage } = startNode(args, env);
  const { url } = JSON.parse(await nextLine());
  return { url, usage };
}

/** Stands for the server where the work is done in the benchmark itself. */
export const thisProcess = {
  usage() {
    const { user, system } = process.cpuUsage();
    return { cpuMicros: user + system, rssBytes: process.memoryUsage.rss() };
  },
};
