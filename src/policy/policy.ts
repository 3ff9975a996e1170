import { LRUCache } from "lru-cache";
import type { Launch } from "../config/launch.ts";
import type { Config } from "../config/load.ts";
import type { Pins } from "../config/lock.ts";
import { collectProblems } from "../config/problems.ts";
import type { AllowSpec } from "../config/rule-schema.ts";
import { type Actor, type Grant, type Inputs, type SealedScope, sealScope } from "../model/grant.ts";
import { contentId } from "../model/ids.ts";
import { canonicalJson, type JsonObject, own } from "../model/json.ts";
import type { Limits } from "../model/limits.ts";
import { RequestError } from "../model/request-error.ts";
import { type Permit, type Scope, scopeOf } from "../model/scope.ts";
import { BindingError } from "./bind-constraint.ts";
import { type Budget, fileBudget, linkBudget } from "./budget.ts";
import { Catalog, type Tool } from "./catalog.ts";
import { checkObjectRules, checkObjectTypes } from "./check-objects.ts";
import { checkStep, checkTool } from "./check-rules.ts";
import { type Identity, identify } from "./identify.ts";
import { lookupIn } from "./inputs.ts";
import { compileFlows, type ToolFlow } from "./labels.ts";
import type { CedarLayer } from "./layers/cedar-layer.ts";
import { compileLayers } from "./layers/compile.ts";
import { narrowScope } from "./narrow.ts";
import { clausePath, grantedPermit } from "./rule.ts";
import { type Agent, compileAgent, reachableSteps, type Step } from "./workflow.ts";

/** A version of the configuration, as the store keeps it. */
export interface Content {
  /** The one of `files` that names the others. */
  main: string;
  files: Record<string, string>;
  pins: Record<string, JsonObject>;
}

export function contentOf(config: Config, pins: Pins): string {
  const files = Object.fromEntries(config.sources.map((file) => [file.name, file.text]));
  return canonicalJson({ main: config.main.name, files, pins: Object.fromEntries(pins) } satisfies Content);
}

/** One version of the configuration with its pins: everything that a decision depends on, but for state. */
export class Policy {
  /** The files and pins, as the store keeps them. */
  readonly content: string;
  readonly version: string;
  readonly limits: Limits;
  readonly catalog: Catalog;
  readonly budgets: Map<string, Budget>;
  readonly agents: Map<string, Agent>;
  /** By tool. */
  readonly flows: ReadonlyMap<string, ToolFlow>;
  readonly layers: CedarLayer[];
  readonly #roles: Map<string, Set<string>>;
  readonly #scopes = new LRUCache<string, SealedScope>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: (scope, key) => scope.text.length + key.length + 1024,
  });

  /** Throws a ConfigError for a rule that can never match. */
  constructor(
    readonly config: Config,
    launches: ReadonlyMap<string, Launch>,
    readonly pins: Pins,
  ) {
    const { spec } = config;
    this.content = contentOf(config, pins);
    this.version = contentId("pol", this.content);
    this.limits = spec.limits;
    this.catalog = new Catalog(config, launches, pins);
    this.#roles = mapEntries(
      spec.roles,
      (patterns) =>
        new Set(patterns.flatMap((pattern) => this.catalog.matching(pattern).map(({ id }) => id))),
    );
    this.budgets = mapEntries(spec.budgets, (budget, id) => fileBudget(id, budget, config));
    this.agents = mapEntries(spec.agents, (agent, name) =>
      compileAgent(name, agent, config, this.catalog, this.budgets.get(agent.budget ?? "")),
    );

    this.layers = compileLayers(config, this.catalog);
    this.flows = collectProblems(config.placeOf, (report) => {
      for (const tool of this.catalog.tools.values()) checkTool(tool, this.catalog.previewerOf(tool), report);
      for (const agent of this.agents.values()) {
        for (const step of agent.steps.values()) {
          checkStep(config, this.catalog, agent, step, report);
          checkObjectRules(config, this.layers, step, report);
        }
      }
      checkObjectTypes(config, this.catalog, report);
      return compileFlows(config, this.catalog, report);
    });
  }

  agent(name: string): Agent {
    const agent = this.agents.get(name);
    if (!agent) throw new RequestError("forbidden", `The agent ${name} is not in the configuration.`);
    return agent;
  }

  step(agentName: string, name: string): Step {
    const agent = this.agent(agentName);
    const step = agent.steps.get(name);
    if (!step)
      throw new RequestError("step_not_allowed", `${agent.name} has no step "${name}".`, agent.source);
    return step;
  }

  identify(actor: Actor): Identity {
    return identify(this.config, this.agent(actor.agent), actor);
  }

  /** The user's roles ∩ the step's rules ∩ the declared tools, narrowed to `requested`. */
  scopeFor(actor: Actor, step: Step, inputs: Inputs, requested?: AllowSpec, open = false): SealedScope {
    const { roles, tenant } = this.identify(actor);
    const lookup = lookupIn(inputs, { user: actor.user, tenant }, open);
    try {
      const key = canonicalJson([actor.agent, step.name, roles, step.references.map(lookup)]);
      let ceiling = this.#scopes.get(key);
      if (!ceiling) {
        const rules = [...step.rules.values()].filter(({ tool }) => this.mayUse(roles, tool));
        const bindings = { lookup, folder: this.config.folderOf(step.path) };
        ceiling = sealScope(scopeOf(rules.map((rule) => grantedPermit(rule, step.ttlMs, bindings))));
        this.#scopes.set(key, ceiling);
      }
      return requested ? sealScope(this.narrow(ceiling.permits, requested, inputs, actor)) : ceiling;
    } catch (error) {
      if (error instanceof BindingError)
        throw new RequestError("invalid_input", `${error.message} ${error.fix}`, step.source);
      throw error instanceof RequestError && !error.rule
        ? new RequestError(error.code, error.message, step.source)
        : error;
    }
  }

  narrow(ceiling: Scope, requested: AllowSpec, inputs: Inputs, actor: Actor): Scope {
    const person = { user: actor.user, tenant: this.identify(actor).tenant };
    try {
      return narrowScope(ceiling, requested, this.catalog, { lookup: lookupIn(inputs, person) });
    } catch (error) {
      throw error instanceof BindingError
        ? new RequestError("invalid_input", `${error.message} ${error.fix}`)
        : error;
    }
  }

  /** The agent's, and that of each sub-agent down to this grant. A call spends from them all. */
  budgetsOf({ agent, delegation }: Grant): Budget[] {
    return [this.agent(agent).budget, ...(delegation?.links.map(linkBudget) ?? [])].filter(
      (budget) => budget !== undefined,
    );
  }

  /** Whether a policy may take fields out of the tool's results. */
  mayMask(tool: Tool): boolean {
    const byOutsider = Object.values(this.config.spec.policies).some((entries) =>
      entries.some((entry) => typeof entry !== "string" && entry.masks),
    );
    return (
      byOutsider ||
      this.layers.some((layer) => layer.policiesFor(tool).some(({ obligations }) => obligations?.mask))
    );
  }

  /** Whether results under the permit hide something, which a server's free text could then give away. */
  hides({ tool: id, fields }: Permit): boolean {
    const tool = this.catalog.tools.get(id);
    return (
      fields !== undefined || (tool !== undefined && (tool.spec.finds !== undefined || this.mayMask(tool)))
    );
  }

  /** All that the user's roles allow in this step and those that can follow it. */
  reachableTools(actor: Actor, from: string): Tool[] {
    const { roles } = this.identify(actor);
    const rules = reachableSteps(this.agent(actor.agent), from).flatMap((step) => [...step.rules.values()]);
    return [...new Set(rules.map(({ tool }) => tool))].filter((tool) => this.mayUse(roles, tool));
  }

  get hasPolicies(): boolean {
    return Object.values(this.config.spec.policies).some((entries) => entries.length > 0);
  }

  toolsOf(roles: string[]): string[] {
    return roles.flatMap((role) => [...(this.#roles.get(role) ?? [])]);
  }

  mayUse(roles: string[], { id }: Tool): boolean {
    return roles.some((role) => this.#roles.get(role)?.has(id));
  }

  /** The line that decides on a tool, or on one of its arguments, in a step. */
  sourceOf(step: Step, tool: string, argument?: string): string {
    const clauses = step.rules.get(tool)?.clauses ?? [];
    const stating =
      argument === undefined ? undefined : clauses.find(({ spec }) => own(spec.args, argument) !== undefined);
    if (stating) return this.config.sourceOf([...clausePath(step.path, stating), "args", argument as string]);
    return clauses[0] ? this.config.sourceOf(clausePath(step.path, clauses[0])) : step.source;
  }
}

function mapEntries<Value, Mapped>(
  record: Record<string, Value>,
  map: (value: Value, key: string) => Mapped,
): Map<string, Mapped> {
  return new Map(Object.entries(record).map(([key, value]) => [key, map(value, key)]));
}
