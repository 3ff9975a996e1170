/** A deployment that lasts for one case. It has a state of its own, no secret, and no way to any real party. */
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LAYERS } from "../../config/policy-schema.ts";
import type { ConfigSpec } from "../../config/schema.ts";
import { Deployment } from "../../deployment/deployment.ts";
import { Node } from "../../deployment/node.ts";
import type { Site } from "../../deployment/site.ts";
import { State } from "../../deployment/state.ts";
import { Redactor } from "../../model/secrets.ts";
import type { Policy } from "../../policy/policy.ts";
import { followStoreClock, now } from "../../store/clock.ts";
import { Recorder } from "./recorder.ts";

export type OpenDoor = (node: Node) => Promise<{ url: string; close(): Promise<void> }>;

export interface Scratch {
  deployment: Deployment;
  recorder: Recorder;
  url: string;
  openDoor: OpenDoor;
}

/** Takes out of the loaded configuration whatever would ask an outside party, and says what that leaves untried. */
export function cutOff(spec: ConfigSpec): string[] {
  const notes: string[] = [];
  if (LAYERS.some((layer) => spec.policies[layer].some((entry) => typeof entry !== "string")))
    notes.push("Decision points were not asked, and count as allowing.");
  for (const [name, agent] of Object.entries(spec.agents)) {
    if (agent.screen.reviewer) notes.push(`The reviewer of ${name} was not asked, and counts as allowing.`);
    agent.screen.reviewer = undefined;
    agent.orchestrator = undefined;
    agent.remote = false;
    // A drill is all bursts and refusals, and a suspended run would hide what each case is about.
    agent.anomalies.burst.action = "off";
    agent.anomalies.refusals.action = "off";
  }
  for (const [issuer, { roles, default_roles, tenant }] of Object.entries(spec.identity.users)) {
    notes.push(`Logins at ${issuer} were not tried: a listed user stood in for each of its groups.`);
    for (const [group, granted] of Object.entries({ default: [], ...roles }))
      spec.users[`${issuer}:${group}`] ??= {
        roles: [...default_roles, ...granted],
        tenant: tenant ?? "drill",
      };
  }
  spec.identity.users = {};
  spec.url = undefined;
  spec.secrets = {};
  return notes;
}

/** Sets the time by which this process's grants expire, so that no case has to wait. */
export function setClock(timeMs: number): void {
  followStoreClock(timeMs, performance.now());
}

export async function withScratch<Result>(
  policy: Policy,
  openDoor: OpenDoor,
  work: (scratch: Scratch) => Promise<Result>,
): Promise<Result> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "remit-drill-")));
  const cleanUps: (() => unknown)[] = [
    () => now() > Date.now() && setClock(Date.now()),
    () => rmSync(folder, { recursive: true, force: true }),
  ];
  try {
    const recorder = new Recorder(policy);
    const state = await State.scratch(folder);
    const site: Site = {
      config: policy.config,
      launches: new Map(),
      noticeTargets: new Map(),
      decisionPoints: [],
      reviewers: new Map(),
      redactor: new Redactor(),
      protect: [],
      state,
      upstreams: recorder,
      log: () => {},
      release: () => recorder.close(),
      close: () => state.close(),
    };
    const node = new Node(await Deployment.on(site, policy));
    cleanUps.unshift(() => node.close());
    const { url, close } = await openDoor(node);
    cleanUps.unshift(close);
    return await work({ deployment: node.deployment, recorder, url, openDoor });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
