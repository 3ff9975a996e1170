/** One tool in one step, with a run that can reach it and a call that its rule allows: the twin of its cases. */
import { type Constraint, satisfies } from "../../model/constraint.ts";
import type { Actor, Inputs } from "../../model/grant.ts";
import { type Json, type JsonObject, own, readNumber } from "../../model/json.ts";
import { FOUND } from "../../model/objects.ts";
import { RequestError } from "../../model/request-error.ts";
import type { Permit } from "../../model/scope.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Agent, Step } from "../../policy/workflow.ts";
import { now } from "../../store/clock.ts";
import { Inconclusive, type Kind, type Subject } from "./case.ts";
import { likelyInside } from "./condition-values.ts";
import { idFor, type Sample } from "./results.ts";
import { valuesByRole } from "./runs.ts";
import { argumentsWith, type Leaves, valuesAt } from "./schema-values.ts";

export class Target implements Sample {
  readonly agent: Agent;
  readonly permit: Permit;
  /** The arguments that some check looks at. */
  readonly leaves: Leaves;
  readonly args: JsonObject;

  /** Throws Inconclusive if no allowed call can be made up. */
  constructor(
    readonly policy: Policy,
    readonly step: Step,
    readonly tool: Tool,
    readonly actor: Actor,
    readonly inputs: Inputs,
  ) {
    this.agent = policy.agent(actor.agent);
    if (tool.kind !== "tool") throw new Inconclusive(`a drill calls tools, not ${tool.kind}s`);
    if (!tool.definition) throw new Inconclusive("it is not pinned");
    this.permit = this.#grantedPermit();
    if (this.permit.preview_only) throw new Inconclusive("it only previews, so no call reaches its server");
    if (this.permit.plans) throw new Inconclusive("it carries out only a plan that an input names");

    const constrained = Object.keys(this.permit.args ?? {});
    const { shape, metered, paths, spec } = tool;
    const isRequired = (name: string): boolean => shape?.required.includes(name.split(".")[0] ?? "") ?? false;
    const named = [...metered, ...paths, ...Object.keys(spec.objects), ...(this.isQuery ? ["sql"] : [])];
    const [firstOutward] = [...spec.recipients, ...spec.urls];
    const isWanted = (name: string): boolean =>
      isRequired(name) ||
      (!this.permit.only && (name === firstOutward || own(spec.objects, name)?.optional === false)) ||
      tool.spend.some(({ arg, currency_arg }) => name === arg || name === currency_arg);
    const leaves = new Map<string, Json>();
    for (const name of new Set([...constrained, ...named.filter(isWanted)])) {
      const [value] = this.allowedValues(name);
      if (value !== undefined) leaves.set(name, value);
      else if (!own(this.permit.args, name)?.optional)
        throw new Inconclusive(`no value of ${name} was found that suits both its rule and its schema`);
    }
    this.leaves = leaves;
    const args = argumentsWith(tool, leaves);
    if (!args) throw new Inconclusive("no arguments were found that suit its schema");
    this.args = args;
  }

  /** The inputs, and what the run finds on its way. */
  get bindings(): Inputs {
    const idsOf = (name: string): string[] => [idFor(this.policy, name.slice(FOUND.length), this.actor)];
    return { ...this.inputs, ...Object.fromEntries(this.agent.findable.map((name) => [name, idsOf(name)])) };
  }

  get isQuery(): boolean {
    return (
      this.tool.name === "query" && this.policy.config.spec.servers[this.tool.server]?.postgres !== undefined
    );
  }

  /** The same tool and step in another run. */
  in(run: { actor?: Actor; inputs?: Inputs }): Target {
    return new Target(this.policy, this.step, this.tool, run.actor ?? this.actor, run.inputs ?? this.inputs);
  }

  /** Values of an argument that its rule and its schema both allow. */
  allowedValues(name: string, preferred: Json[] = []): Json[] {
    const constraint: Constraint = own(this.permit.args, name) ?? { conditions: [] };
    const likely = [...preferred, ...this.#usualValues(name), ...constraint.conditions.flatMap(likelyInside)];
    return valuesAt(this.tool, name, likely).filter((value) => satisfies(constraint, value, now()));
  }

  /** The call with the first of `values` that the schema takes. */
  with(name: string, values: Json[]): Sample | undefined {
    for (const value of values) {
      const args = argumentsWith(this.tool, new Map(this.leaves).set(name, value));
      if (args) return { tool: this.tool, args };
    }
    return undefined;
  }

  subject(kind: Kind, title: string, argument?: string): Subject {
    const { agent, step, tool } = this;
    const source = this.policy.sourceOf(step, tool.id, argument);
    return { kind, title, agent: agent.name, step: step.name, tool: tool.id, source };
  }

  #usualValues(name: string): Json[] {
    if (this.isQuery && name === "sql")
      return [this.permit.tables?.[0] ? `SELECT 1 FROM ${quoted(this.permit.tables[0])}` : "SELECT 1"];
    const type = own(this.tool.spec.objects, name)?.type;
    if (type === undefined) return valuesByRole(this.policy, this.agent, this.tool, name);
    const id = idFor(this.policy, type, this.actor);
    return /^\d+$/.test(id) ? [id, readNumber(id)] : [id];
  }

  #grantedPermit(): Permit {
    const { policy, actor, step } = this;
    try {
      const { permits } = policy.scopeFor(actor, step, this.bindings);
      return permits.get(this.tool.id) as Permit;
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      throw new Inconclusive(`its step cannot be entered with made-up inputs: ${error.message}`);
    }
  }
}

function quoted(tablePattern: string): string {
  return tablePattern
    .split(".")
    .map((part) => `"${part.replace("*", "drill").replaceAll('"', '""')}"`)
    .join(".");
}

/** What `make` returns, or nothing if it cannot be made up. */
export function ifPossible<Made>(make: () => Made): Made | undefined {
  try {
    return make();
  } catch (error) {
    if (error instanceof Inconclusive) return undefined;
    throw error;
  }
}
