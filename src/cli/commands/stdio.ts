import { once } from "node:events";
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { loadConfig } from "../../config/load.ts";
import { suggest } from "../../config/problems.ts";
import type { Deployment } from "../../deployment/deployment.ts";
import { HostedRun, type Hosting } from "../../deployment/hosted-run.ts";
import { Node } from "../../deployment/node.ts";
import { checkUnattended } from "../../deployment/unattended.ts";
import { StdioDoor } from "../../mcp/stdio.ts";
import { listSome } from "../../model/text.ts";
import type { Policy } from "../../policy/policy.ts";
import { readInputs } from "../inputs.ts";
import { JournalFile } from "../journal-file.ts";
import { type CommonOptions, usageError } from "../output.ts";
import { parentGone, stopSignal } from "../signals.ts";

interface StdioOptions extends CommonOptions {
  agent: string;
  user?: string;
  input?: string[];
  unattended?: boolean;
  journal?: string;
}

export async function stdio(options: StdioOptions): Promise<void> {
  if (options.unattended && !existsSync(loadConfig(options.config).lockPath)) {
    throw usageError(
      "--unattended needs the lock file, so that no tool is trusted at first sight.",
      "Run `remit pin`, and commit remit.lock.",
    );
  }
  const isKept = process.env.REMIT_STATE || process.env.REMIT_DATABASE_URL;
  const scratch = options.unattended && !isKept ? mkdtempSync(join(tmpdir(), "remit-job-")) : undefined;
  const stopped = Promise.race([stopSignal(), parentGone()]);
  try {
    const node = await Node.open({
      config: options.config,
      state: scratch,
      protect: options.journal ? [resolve(options.journal)] : [],
    });
    await serveClient(node, options, !scratch, stopped).finally(() => node.close());
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
    process.stdin.destroy();
  }
}

async function serveClient(
  node: Node,
  options: StdioOptions,
  stateLasts: boolean,
  stopped: Promise<void>,
): Promise<void> {
  const attach = (deployment: Deployment): Promise<HostedRun> => {
    const hosting = hostingFor(deployment.policy, options);
    if (options.unattended) checkUnattended(deployment.policy, hosting, stateLasts);
    return HostedRun.attach(deployment, hosting);
  };
  let run = await attach(node.deployment);
  const journal =
    options.journal && new JournalFile(options.journal, node.deployment.site, () => run.capability.grant.run);
  // A client that has gone must not take the gateway down before its servers are stopped.
  process.stdout.removeAllListeners("error").on("error", () => {});
  const door = new StdioDoor(node, run, process.stdin, process.stdout);
  node.follow(async (next) => {
    run = await attach(next);
    door.follow(next, run);
  });
  await Promise.race([stopped, once(process.stdin, "end").catch(() => {})]);
  await door.close();
  if (journal) await journal.close();
}

function hostingFor({ agents, config }: Policy, options: StdioOptions): Hosting {
  const agent = agents.get(options.agent);
  if (!agent)
    throw usageError(`There is no agent "${options.agent}".`, suggest(options.agent, agents.keys()));
  const users = Object.keys(config.spec.users);
  const user = options.user ?? (users.length === 1 ? users[0] : undefined);
  if (user === undefined)
    throw usageError("Say whom the agent works for.", `Add --user NAME, with one of: ${listSome(users)}.`);
  if (!agent.assertedRoles && !users.includes(user))
    throw usageError(`There is no user "${user}".`, suggest(user, users));
  return {
    agent: agent.name,
    user,
    workspace: realpathSync(process.cwd()),
    inputs: readInputs(agent, options.input ?? []),
  };
}
