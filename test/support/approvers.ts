// People who decide on plans, at the command line.
import { expect } from "vitest";
import { expectRefused } from "./expectations.ts";
import type { Project } from "./project.ts";
import type { Remit } from "./remit.ts";
import type { Upstream } from "./upstream.ts";

export const passphraseOf = (user: string) => `passphrase of ${user}`;

/** Runs `remit ARGS --json` with more variables. `body` is what it printed. */
export async function cliWith(project: Project, variables: Record<string, string>, ...args: string[]) {
  const shell: Project = Object.create(project, { env: { value: { ...project.env, ...variables } } });
  const ended = await shell.cli(...args, "--json");
  return { ...ended, body: ended.stdout && JSON.parse(ended.stdout) };
}

export async function addApprovers({ project }: Remit, ...users: string[]) {
  for (const user of users) {
    const added = await cliWith(project, { REMIT_PASSPHRASE: passphraseOf(user) }, "approvers", "add", user);
    expect(added.status, added.stderr).toBe(0);
  }
}

export function decide(
  { project }: Remit,
  verdict: string,
  plan: string,
  user: string,
  ...options: string[]
) {
  return cliWith(project, { REMIT_PASSPHRASE: passphraseOf(user) }, verdict, plan, "--as", user, ...options);
}

/** Must succeed. Returns the plan as it then is. */
export async function approve(remit: Remit, plan: string, user: string, ...options: string[]) {
  const { status, stderr, body } = await decide(remit, "approve", plan, user, ...options);
  expect(status, stderr).toBe(0);
  return body;
}

/** Returns the id of the plan that the call waits as. */
export async function expectParked(pending: ReturnType<Remit["call"]>, upstream: Upstream): Promise<string> {
  const { plan } = await expectRefused(pending, "approval_required", upstream);
  expect(plan).toMatch(/^pln_/);
  return plan;
}

export async function readPlan(remit: Remit, { agent }: { agent: string }, plan: string) {
  const { status, text, body } = await remit.asAgent(agent, `GET /v1/plans/${plan}`);
  expect(status, text).toBe(200);
  return body;
}
