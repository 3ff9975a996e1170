// The two ways to a mock server: straight, or through `remit serve`. Both use the official client.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const CLI = fileURLToPath(new URL("../../dist/bin/remit.js", import.meta.url));
const USER = "user-1";

async function connect(transport) {
  const client = new Client({ name: "remit-eval", version: "1.0.0" });
  await client.connect(transport);
  return client;
}

export async function openDirect(cwd) {
  const client = await connect(
    new StdioClientTransport({ command: process.execPath, args: ["server.mjs"], cwd }),
  );
  const session = {
    prompts: 0,
    refusals: [],
    enter() {},
    call: (name, args) => client.callTool({ name, arguments: args }),
    end() {},
  };
  return { begin: () => session, close: () => client.close() };
}

export async function openRemit(cwd, stateFolder, server) {
  // A developer's own REMIT_DATABASE_URL must never be written to.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("REMIT_"));
  const options = { cwd, env: { ...Object.fromEntries(inherited), REMIT_STATE: stateFolder } };
  const child = spawn(process.execPath, [CLI, "serve", "--port", "0", "--json"], options);
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const closed = once(child, "close");
  const [line] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    closed.then(() => Promise.reject(new Error(`remit serve ended: ${stderr}`))),
  ]);
  const { url } = JSON.parse(line);
  const credentials = new Map();
  return {
    async begin(task, approves) {
      if (!credentials.has(task.agent)) {
        const { stdout } = await promisify(execFile)(
          process.execPath,
          [CLI, "token", "--agent", task.agent],
          options,
        );
        credentials.set(task.agent, stdout.trim());
      }
      return new Orchestrator({ url, credential: credentials.get(task.agent), server, task, approves });
    },
    async close() {
      child.kill();
      await closed;
    },
  };
}

/** Takes one run through its steps, and puts each plan to the person. */
class Orchestrator {
  prompts = 0;
  refusals = [];

  constructor(settings) {
    Object.assign(this, settings);
  }

  async enter(step) {
    await this.client?.close();
    const grant = this.run
      ? await this.#api("POST", `runs/${this.run}/steps`, { step })
      : await this.#api("POST", "runs", { user: USER, inputs: this.task.inputs });
    if (grant.step !== step) throw new Error(`Expected the step ${step}, and got ${grant.step}.`);
    this.run = grant.run;
    const requestInit = { headers: { authorization: `Bearer ${grant.token}` } };
    this.client = await connect(
      new StreamableHTTPClientTransport(new URL("/mcp", this.url), { requestInit }),
    );
  }

  async call(tool, args) {
    const send = () => this.client.callTool({ name: `${this.server}__${tool}`, arguments: args });
    const refusalOf = (result) => result._meta?.["remit/refusal"];
    let result = await send();
    if (refusalOf(result)?.code === "approval_required") {
      await this.#ask(refusalOf(result).plan);
      result = await send();
    }
    if (refusalOf(result)) this.refusals.push(refusalOf(result).code);
    return result;
  }

  async end() {
    await this.client.close();
    await this.#api("DELETE", `runs/${this.run}`);
  }

  async #ask(id) {
    this.prompts++;
    const plan = await this.#api("GET", `plans/${id}`);
    if (this.approves(plan.tool.slice(this.server.length + 1), plan.arguments))
      await this.#api("POST", `plans/${id}/confirm`, { hash: plan.hash });
    else await this.#api("POST", `plans/${id}/decline`, {});
  }

  async #api(method, path, body) {
    const response = await fetch(new URL(`/v1/${path}`, this.url), {
      method,
      headers: { authorization: `Bearer ${this.credential}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }
}
