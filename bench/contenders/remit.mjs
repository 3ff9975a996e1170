import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { defer } from "../harness/cleanup.mjs";
import { httpClient } from "../harness/http.mjs";
import { projectFile, startServer } from "../harness/processes.mjs";
import { ACCOUNT, openSession } from "../harness/session.mjs";
import { echoTools } from "../servers/echo.mjs";
import { AGENT, remitConfig, USER } from "./remit-config.mjs";

const cli = projectFile("dist/bin/remit.js");

/** Starts `remit serve` with default settings and a new state folder, and plays its orchestrator. */
export async function startRemit(
  upstream,
  { profile, env: store },
  tools = echoTools(),
  { files = {}, adjust = (config) => config } = {},
) {
  const folder = await mkdtemp(join(tmpdir(), "remit-bench-"));
  defer(() => rm(folder, { recursive: true, force: true }));
  const configFile = join(folder, "remit.yaml");
  await writeFile(configFile, stringify(adjust(remitConfig(upstream, tools))));
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const env = { REMIT_STATE: join(folder, "state"), REMIT_DATABASE_URL: "", ...store };
  const command = (...args) => [cli, ...args, "--json", "--config", configFile];

  const nodeFlags = profile ? ["--cpu-prof"] : [];
  const { url, usage } = await startServer([...nodeFlags, ...command("serve", "--port", "0")], env);
  const post = httpClient(url);
  let credential;

  /** The orchestrator's credential is short-lived, so long scenarios sign in again. */
  async function signIn() {
    const { stdout } = await promisify(execFile)(process.execPath, command("token", "--agent", AGENT), {
      env: { ...process.env, ...env },
    });
    credential = JSON.parse(stdout).token;
  }

  async function requestGrant(path, body) {
    const send = () =>
      post(
        path,
        { authorization: `Bearer ${credential}`, "content-type": "application/json" },
        JSON.stringify(body),
      );
    let reply = await send();
    if (reply.status === 401) reply = await signIn().then(send);
    if (reply.status !== 201) throw new Error(`POST ${path} got HTTP ${reply.status}: ${reply.text}`);
    return JSON.parse(reply.text);
  }

  const startRun = (more) => requestGrant("/v1/runs", { user: USER, inputs: { account: ACCOUNT }, ...more });
  const startStep = (run, step) => requestGrant(`/v1/runs/${run}/steps`, { step });

  /** Starts a run, and returns `echo(tool)` under its grant. */
  async function connect() {
    const { token } = await startRun();
    const echo = await openSession(post, { authorization: `Bearer ${token}` });
    return (tool) => echo(`echo__${tool}`);
  }

  await signIn();
  return { url, usage, startRun, startStep, connect };
}

/** A case that calls `tool`, under a fresh grant in each round because grants expire. */
export function remitCase(name, remit, tool) {
  async function prepare() {
    const echo = await remit.connect();
    return () => echo(tool);
  }
  return { name, server: remit, prepare };
}
