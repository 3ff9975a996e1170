/** Puts `remit serve` in front of a fixture, and plays its orchestrator. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { stringify } from "yaml";

const CLI = fileURLToPath(new URL("../dist/bin/remit.js", import.meta.url));

/** Declares all that the fixture has, so that only the step's `allow` differs between runs. */
function configFor({ url, toolNames }, allow) {
  return {
    version: 1,
    name: "conformance",
    servers: {
      fixture: {
        url,
        prefix: false,
        tools: Object.fromEntries(toolNames.map((name) => [name, { effect: "read" }])),
        resources: ["test://static-text", "test://*"],
        prompts: ["test_simple_prompt", "test_*"],
        asks: ["sampling", "elicitation", "roots"],
      },
    },
    roles: { tester: ["fixture.*"] },
    users: { "tester-1": { roles: ["tester"] } },
    budgets: { suite: { destinations: { [new URL(url).host]: { run: 10_000 } } } },
    agents: {
      suite: {
        budget: "suite",
        steps: { test: { allow: Object.fromEntries(allow.map((name) => [`fixture.${name}`, {}])) } },
      },
    },
  };
}

/** Calls `use({ url, token })` with a grant for `allow`, then stops Remit. */
export async function withRemit({ fixture, allow, folder }, use) {
  const configFile = join(folder, "project", "remit.yaml");
  await mkdir(join(folder, "project"), { recursive: true });
  await writeFile(configFile, stringify(configFor(fixture, allow)));
  const env = { ...process.env, REMIT_STATE: join(folder, "state") };
  const command = (...args) => [CLI, ...args, "--json", "--config", configFile];

  const server = spawn(process.execPath, command("serve", "--port", "0"), {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  try {
    const { value: ready } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    if (!ready) throw new Error("Remit did not start.");
    const { url } = JSON.parse(ready);
    const signIn = await promisify(execFile)(process.execPath, command("token", "--agent", "suite"), { env });
    const token = await startRun(url, JSON.parse(signIn.stdout).token);
    return await use({ url: new URL("/mcp", url), token });
  } finally {
    server.kill();
    await exited;
  }
}

async function startRun(url, credential) {
  const response = await fetch(new URL("/v1/runs", url), {
    method: "POST",
    headers: { authorization: `Bearer ${credential}`, "content-type": "application/json" },
    body: JSON.stringify({ user: "tester-1" }),
  });
  const grant = await response.json();
  if (!response.ok) throw new Error(`Remit started no run: ${grant.detail}`);
  return grant.token;
}
