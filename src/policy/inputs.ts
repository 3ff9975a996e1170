import { suggest } from "../config/problems.ts";
import type { InputType } from "../config/schema.ts";
import type { Actor, Inputs } from "../model/grant.ts";
import { canonicalJson, isNumeric, listOf, own, type Scalar } from "../model/json.ts";
import { FOUND } from "../model/objects.ts";
import { RequestError } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";
import type { Lookup } from "./bind-constraint.ts";
import { typeOfScalar } from "./fit.ts";
import type { Agent } from "./workflow.ts";

export type Person = Pick<Actor, "user" | "tenant">;

/** The run's inputs with `added`. An input is set once; giving the same value again changes nothing. */
export function addInputs(agent: Agent, held: Inputs, added: Inputs = {}): Inputs {
  for (const [name, value] of Object.entries(added)) {
    if (!agent.inputs.has(name)) {
      throw new RequestError(
        "invalid_input",
        `${agent.name} has no input "${shorten(name, 64)}". ${suggest(shorten(name, 64), agent.inputs.keys())}`,
        agent.source,
      );
    }
    const type = agent.inputs.get(name);
    if (type && !hasType(value, type)) {
      throw new RequestError(
        "invalid_input",
        `The input ${name} must be of type ${Array.isArray(type) ? `[${type}]` : type}.`,
        agent.source,
      );
    }
    const earlier = own(held, name);
    if (earlier !== undefined && canonicalJson(earlier) !== canonicalJson(value)) {
      throw new RequestError(
        "input_already_set",
        `The input ${name} already has another value in this run.`,
        agent.source,
      );
    }
  }
  return { ...held, ...added };
}

function hasType(value: Scalar | Scalar[], type: InputType): boolean {
  if (Array.isArray(type)) return Array.isArray(value) && value.every((item) => hasType(item, type[0]));
  if (Array.isArray(value)) return false;
  return type === "integer"
    ? isNumeric(value) && /^-?\d+$/.test(value.toString())
    : typeOfScalar(value) === type;
}

/** `open` is only for showing a step that is not entered yet: what the run may still find is then left unbound. */
export function lookupIn(inputs: Inputs, { user, tenant }: Person, open = false): Lookup {
  return (reference) => {
    if (reference === "$user.id") return [user];
    if (reference === "$user.tenant") {
      if (tenant !== undefined) return [tenant];
      throw new RequestError(
        "user_not_allowed",
        `This step needs a tenant, and ${shorten(user, 64)} has none.`,
      );
    }
    const value = own(inputs, reference.replace(/^\$input\./, ""));
    if (value === undefined && reference.startsWith(FOUND)) return open ? undefined : [];
    if (value === undefined)
      throw new RequestError(
        "input_missing",
        `${shorten(reference, 80)} is not set in this run. Give it in \`inputs\`.`,
      );
    return listOf(value);
  };
}
