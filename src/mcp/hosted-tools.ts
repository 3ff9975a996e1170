/** The tools of a hosted run: the step's own, and one with which the model asks for another step. */

import { isDeepStrictEqual } from "node:util";
import type { Deployment } from "../deployment/deployment.ts";
import type { HostedRun } from "../deployment/hosted-run.ts";
import { REQUEST_TOOL, requestDefinition, stepRequest } from "../deployment/step-request.ts";
import type { Call } from "../gateway/call.ts";
import { Capability } from "../gateway/capability.ts";
import { canonicalJson, type JsonObject } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import { reachableSteps } from "../policy/workflow.ts";
import { now } from "../store/clock.ts";
import { Confirmations } from "./confirm.ts";
import type { Answer, Host, McpRequest } from "./request.ts";
import { askForRoots, takeRoots } from "./roots.ts";
import type { Session } from "./session.ts";

export class HostedTools implements Host {
  readonly #confirmations: Confirmations;
  readonly #listed = new WeakMap<Session, { tools: JsonObject[]; stateless: boolean }>();

  constructor(
    private readonly deployment: Deployment,
    private readonly run: HostedRun,
  ) {
    this.#confirmations = new Confirmations(deployment.plans);
  }

  listTools({ capability, exchange: { stateless, session } }: McpRequest): JsonObject[] {
    const tools = this.#list(capability, stateless);
    this.#listed.set(session, { tools, stateless });
    return tools;
  }

  listsAsBefore(session: Session): boolean {
    const listed = this.#listed.get(session);
    return (
      listed !== undefined &&
      isDeepStrictEqual(listed.tools, this.#list(this.run.capability, listed.stateless))
    );
  }

  async keepAlive(session: Session): Promise<void> {
    await this.run.keepAlive();
    session.capability = this.run.capability;
  }

  #list(capability: Capability, stateless: boolean): JsonObject[] {
    if (capability.standing.ended || now() >= capability.grant.expiresAt) return [];
    const agent = capability.policy.agent(capability.grant.agent);
    // In the stateless revision a list may not change as the side effect of a call.
    const listsAll = stateless || agent.listsReachable;
    const steps = listsAll ? reachableSteps(agent, agent.start) : [capability.step];
    const offered = this.run.offers(steps.flatMap(({ next }) => next));
    const tools = listsAll
      ? this.#acrossSteps(
          capability,
          steps.map(({ name }) => name),
        )
      : this.deployment.gateway.listTools(capability);
    return offered.length > 0 ? [...tools, requestDefinition(capability.policy, offered)] : tools;
  }

  async callTool(request: McpRequest, call: Call): Promise<Answer> {
    return askForRoots(request, call) ?? this.#callConfirmed(request, await takeRoots(request, call));
  }

  async #callConfirmed({ door, capability: first, exchange }: McpRequest, given: Call): Promise<Answer> {
    const { gateway } = this.deployment;
    const answered = await this.#confirmations.takeAnswer(first.grant.run, given.more);
    const call = answered ? { ...given, more: undefined } : given;
    const isRequest = call.name === REQUEST_TOOL && !call.tool;
    for (let capability = first, mayAsk = !answered; ; mayAsk = false) {
      const answer = await gateway.call(
        capability,
        isRequest ? stepRequest(this.run, capability, call) : call,
        exchange,
      );
      // The client hears of its new tools before the model does.
      if (isRequest) await door.watcher.poll(this);
      if (!(answer instanceof Refusal)) return answer;
      if (answer.details.reason === "hidden") return this.#withHint(answer, capability, call);
      if (answer.code !== "approval_required") return answer;
      const outcome = await this.#confirmations.ask(answer, exchange, mayAsk);
      if (outcome !== true) return outcome;
      capability = await this.run.current();
    }
  }

  /** A tool that steps bind differently is listed as it is pinned, since any one narrowing would mislead. */
  #acrossSteps({ grant, policy, standing }: Capability, steps: string[]): JsonObject[] {
    const listed = new Map<unknown, JsonObject>();
    for (const { step, scope } of this.run.offers(steps)) {
      const preview = new Capability({ ...grant, step: step.name, issuedAt: now() }, scope, policy);
      preview.learn(standing);
      for (const definition of this.deployment.gateway.listTools(preview)) {
        const { name, outputSchema } = definition;
        const other = listed.get(name) ?? definition;
        const pinned = policy.catalog.byListedName.get(String(name))?.definition;
        const sameOutput = canonicalJson(other.outputSchema) === canonicalJson(outputSchema);
        const same = canonicalJson(other) === canonicalJson(definition);
        listed.set(
          name,
          same ? definition : { ...pinned, name, outputSchema: sameOutput ? outputSchema : undefined },
        );
      }
    }
    return [...listed.values()];
  }

  #withHint(refusal: Refusal, { step }: Capability, { tool }: Call): Refusal {
    const granting = this.run.offers(step.next).find(({ scope }) => scope.permits.has(tool?.id ?? ""));
    if (granting)
      refusal.message += ` The step "${granting.step.name}" has it: ask for that with ${REQUEST_TOOL}.`;
    return refusal;
  }
}
