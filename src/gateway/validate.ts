import type { ErrorObject, ValidateFunction } from "ajv";
import { approximate, asObject, isObject, type Json, type JsonObject, stringifyJson } from "../model/json.ts";
import { Refusal } from "../model/refusal.ts";
import { fillPath, fillQuery } from "../model/request-path.ts";
import { listSome, messageOf, shorten } from "../model/text.ts";
import type { Tool } from "../policy/catalog.ts";
import { compileSchema } from "./schema-compiler.ts";

const validators = new WeakMap<Tool, ValidateFunction>();

/** Holds the arguments to the pinned schema. They come back as they were: nothing is coerced or filled in. */
export function validateArguments(tool: Tool, args: Json): JsonObject {
  if (!isObject(args)) throw invalid("the arguments must be an object.");
  const unnamed = tool.shape?.findUnnamedKey(args);
  if (unnamed !== undefined)
    throw invalid(`${tool.listedName} has no argument ${JSON.stringify(shorten(unnamed, 100))}.`);
  const validate = validatorOf(tool);
  if (!validate(approximate(args))) throw invalid(`${describe(validate.errors?.at(-1))}.`);
  // Before anyone is asked to approve a request that could not be sent.
  if (tool.spec.request) for (const fill of [fillPath, fillQuery]) fill(tool.spec.request, args);
  return args;
}

export function validatorOf(tool: Tool): ValidateFunction {
  let validate = validators.get(tool);
  if (!validate) {
    try {
      validate = compileSchema(asObject(tool.definition?.inputSchema));
    } catch (error) {
      throw invalid(
        `no arguments can be checked against the schema of ${tool.listedName} (${shorten(messageOf(error), 200)}).`,
      );
    }
    validators.set(tool, validate);
  }
  return validate;
}

function invalid(message: string): Refusal {
  return new Refusal("invalid_arguments", message);
}

function describe(error: ErrorObject | undefined): string {
  const subject = shorten(error?.instancePath.slice(1).replaceAll("/", ".") || "the arguments", 100);
  const choices: Json[] | undefined = error?.params.allowedValues;
  return `${subject} ${choices ? `must be one of ${listSome(choices.map(stringifyJson))}` : error?.message}`;
}
