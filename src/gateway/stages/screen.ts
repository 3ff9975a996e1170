/** An agent's `screen`: what a call would send is searched for secrets, then put to the operator's reviewer. */

import type { WebhookTarget } from "../../config/notice-targets.ts";
import type { AgentSpec } from "../../config/schema.ts";
import type { ReviewerSpec } from "../../config/screen-schema.ts";
import { type JsonObject, stringifyJson } from "../../model/json.ts";
import { Refusal } from "../../model/refusal.ts";
import { messageOf } from "../../model/text.ts";
import { rfc3339 } from "../../model/time.ts";
import type { Verdict } from "../../notices/reviewer.ts";
import type { Catalog, Tool } from "../../policy/catalog.ts";
import { reachesOutside } from "../../policy/labels.ts";
import type { Policy } from "../../policy/policy.ts";
import { exceptionRules } from "../../policy/rule.ts";
import { now } from "../../store/clock.ts";
import type { Capability } from "../capability.ts";
import type { Checked } from "../ticket.ts";
import { alsoNeeding, type Passage, type Stage } from "./stage.ts";

type ScreenSpec = AgentSpec["screen"];

interface Screen {
  spec: ScreenSpec;
  tools: Set<string>;
  /** Tools whose preview hands their arguments to one of `tools`. */
  previewed: Set<string>;
}

let secrets: typeof import("./screen-secrets.ts") | undefined;

export class ScreenStage implements Stage {
  readonly #screens = new Map<string, Screen>();

  constructor(
    { config, catalog }: Policy,
    /** By agent. */
    private readonly reviewers: ReadonlyMap<string, WebhookTarget>,
    private readonly log: (line: string) => void,
  ) {
    for (const [agent, { screen }] of Object.entries(config.spec.agents))
      if (screen.secrets || screen.reviewer) this.#screens.set(agent, screenOf(screen, catalog));
  }

  concerns({ grant }: Capability, { tool }: Checked): boolean {
    const screen = this.#screens.get(grant.agent);
    return screen !== undefined && (screen.tools.has(tool.id) || screen.previewed.has(tool.id));
  }

  async clear(passage: Passage, checked: Checked): Promise<Checked> {
    const { spec, previewed } = this.#screenOf(passage);
    if ((await this.#judge(passage, checked)) === "allow") return checked;
    const rules = exceptionRules(spec.reviewer?.approval);
    // A preview is sent before anyone is asked, and a plan shows only the arguments.
    if (rules.length === 0 || previewed.has(checked.tool.id) || passage.call.more?.inputResponses)
      throw cannotAsk(passage);
    return alsoNeeding(checked, rules, {});
  }

  async clearSequel(passage: Passage, checked: Checked): Promise<void> {
    // Any arguments are the first round's, which were cleared.
    if ((await this.#judge(passage, { ...checked, args: {} })) === "ask") throw cannotAsk(passage);
  }

  #screenOf({ capability }: Passage): Screen {
    return this.#screens.get(capability.grant.agent) as Screen;
  }

  async #judge(passage: Passage, { tool, args }: Checked): Promise<"allow" | "ask"> {
    const { spec } = this.#screenOf(passage);
    const { call, record } = passage;
    const content = { arguments: args, meta: call.meta, params: call.more };
    if (spec.secrets) {
      secrets ??= await import("./screen-secrets.ts");
      const finding = await secrets.findSecret(content, spec.ignore);
      if (finding) {
        // The secret may be in a URL or an address, which the journal would keep.
        record.checked = undefined;
        const message = `this call holds what looks like a secret (${finding}). Leave the secret out.`;
        throw denied(passage, message, `secret: ${finding}`);
      }
    }
    const verdict = spec.reviewer ? await this.#review(passage, tool, content, spec.reviewer) : "allow";
    if (verdict === "deny")
      throw denied(passage, "the operator's reviewer denied this call.", "reviewer_denied");
    return verdict;
  }

  async #review(passage: Passage, tool: Tool, content: JsonObject, spec: ReviewerSpec): Promise<Verdict> {
    const { run, agent, user, tenant, step } = passage.capability.grant;
    const { decision, continues, method } = passage.record;
    const data = { decision, continues, run, agent, user, tenant, step, tool: tool.id, method, ...content };
    const message = stringifyJson({ type: "call.review", timestamp: rfc3339(now()), data });
    const { askReviewer } = await import("../../notices/reviewer.ts");
    try {
      return await askReviewer(this.reviewers.get(agent) as WebhookTarget, decision, message, spec.timeout);
    } catch (error) {
      this.log(`The reviewer of ${agent} gave no verdict on ${decision}: ${messageOf(error)}.`);
      throw denied(passage, "the operator's reviewer gave no verdict on this call.", "reviewer_failed");
    }
  }
}

function screenOf(spec: ScreenSpec, catalog: Catalog): Screen {
  const all = [...catalog.tools.values()];
  const chosen = spec.tools?.flatMap((pattern) => catalog.matching(pattern)) ?? all.filter(reachesOutside);
  // What a server asks of the client goes to no server.
  const tools = new Set(chosen.filter(({ kind }) => kind !== "ask").map(({ id }) => id));
  const previewed = all.filter((tool) => tool.spec.preview && tools.has(catalog.previewerOf(tool).id));
  return { spec, tools, previewed: new Set(previewed.map(({ id }) => id)) };
}

function cannotAsk(passage: Passage): Refusal {
  const message = "the operator's reviewer wants a person to decide, and this call cannot wait for one.";
  return denied(passage, message, "reviewer_asked");
}

function denied({ capability: { policy, grant } }: Passage, message: string, reason: string): Refusal {
  const rule = policy.config.sourceOf(["agents", grant.agent, "screen"]);
  return new Refusal("policy_denied", message, { reason, rule });
}
