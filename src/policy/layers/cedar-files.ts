/** Reads Cedar files into single policies that know their lines, and validates them against the schema. */
import { createRequire } from "node:module";
import type * as CedarModule from "@cedar-policy/cedar-wasm/nodejs";
import type { PolicyFile } from "../../config/load.ts";
import { ConfigError, type Problem, suggest } from "../../config/problems.ts";
import { validate } from "../../config/validate.ts";
import { obligationsSchema } from "./obligations.ts";
import type { Obligations } from "./question.ts";

let engine: typeof CedarModule | undefined;

/** Loaded only where there is a policy: it takes 40 MB. */
export function cedar(): typeof CedarModule {
  engine ??= createRequire(import.meta.url)("@cedar-policy/cedar-wasm/nodejs") as typeof CedarModule;
  return engine;
}

export interface CedarPolicy {
  /** `file:line` */
  source: string;
  file: string;
  line: number;
  text: string;
  json: CedarModule.PolicyJson;
  message?: string;
  obligations?: Obligations;
}

const FIX = "`remit schema cedar` prints the types, attributes and actions that policies can use.";

function lineAt(text: string, byteOffset: number): number {
  return Buffer.from(text).subarray(0, byteOffset).toString().split("\n").length;
}

function problemOf(
  { message, help, sourceLocations }: CedarModule.DetailedError,
  file: string,
  text: string,
  firstLine: number,
): Problem {
  const [{ start = 0, label = null } = {}] = sourceLocations ?? [];
  const cause = message.replace(/^for policy `[^`]*`, /, "");
  return {
    file,
    line: firstLine + lineAt(text, start) - 1,
    cause: `${cause}${label ? ` (${label})` : ""}.`,
    fix: help ?? FIX,
  };
}

export function readPolicies({ name: file, text: whole }: PolicyFile, roles: string[]): CedarPolicy[] {
  const parts = cedar().policySetTextToParts(whole);
  if (parts.type === "failure")
    throw new ConfigError(...parts.errors.map((error) => problemOf(error, file, whole, 1)));
  if (parts.policy_templates.length > 0)
    throw new ConfigError({
      file,
      cause: "Templates are never linked, so they decide nothing.",
      fix: "Write policies without ?principal or ?resource.",
    });

  let [offset, line] = [0, 1];
  return placed(whole, parts.policies).map(({ text, at }) => {
    line += whole.slice(offset, at).split("\n").length - 1;
    offset = at;
    const refuse = (cause: string, fix: string): never => {
      throw new ConfigError({ file, line, cause, fix });
    };
    const { json } = cedar().policyToJson(text) as { json: CedarModule.PolicyJson };
    const { id: _id, reason, ...annotations } = json.annotations ?? {};
    const obligations = validate(obligationsSchema, annotations, (_path, cause, fix) =>
      refuse(`In this policy's annotations, ${cause}`, fix),
    );
    if (obligations && json.effect === "forbid")
      refuse("A `forbid` refuses, so its obligations would never apply.", "Put them on a `permit`.");
    const stranger = obligations?.approval
      ?.flatMap(({ by }) => by ?? [])
      .find((role) => !roles.includes(role));
    if (stranger)
      refuse(`@approval names "${stranger}", which is no role.`, 'Write "confirm", "user" or roles.');
    // To Cedar any name is a role, so a misspelt one would switch a `forbid` off.
    const misspelt = rolesIn(json).find((role) => !roles.includes(role));
    if (misspelt !== undefined) refuse(`There is no role "${misspelt}".`, suggest(misspelt, roles));
    return { source: `${file}:${line}`, file, line, text, json, message: reason ?? undefined, obligations };
  });
}

function rolesIn(node: unknown): string[] {
  if (typeof node !== "object" || node === null) return [];
  const { type, id } = node as Partial<CedarModule.TypeAndId>;
  return type === "Role" && typeof id === "string" ? [id] : Object.values(node).flatMap(rolesIn);
}

/** Cedar hands the policies back in the order of their ids as text: policy1, policy10, policy2. */
function placed(whole: string, texts: string[]): { text: string; at: number }[] {
  const positions = texts
    .map((_, index) => String(index))
    .sort()
    .map(Number);
  const inOrder = texts
    .map((text, index) => ({ text, position: positions[index] as number }))
    .sort((a, b) => a.position - b.position);
  const isCommentedOut = (at: number): boolean =>
    whole
      .slice(whole.lastIndexOf("\n", at) + 1, at)
      .trimStart()
      .startsWith("//");
  let from = 0;
  return inOrder.map(({ text }) => {
    let at = whole.indexOf(text, from);
    while (at !== -1 && isCommentedOut(at)) at = whole.indexOf(text, at + 1);
    if (at === -1) return { text, at: from };
    from = at + text.length;
    return { text, at };
  });
}

/** A policy that can never apply is as much an error as one that cannot be evaluated. */
export function validatePolicies(
  policies: CedarPolicy[],
  schema: CedarModule.Schema,
  fallback: Problem,
): void {
  const answer = cedar().validate({
    schema,
    policies: { staticPolicies: Object.fromEntries(policies.map(({ text }, index) => [index, text])) },
  });
  if (answer.type === "failure")
    throw new ConfigError({
      ...fallback,
      cause: `${fallback.cause} ${answer.errors.map(({ message }) => message).join(" ")}`,
    });
  const faulty = new Set(answer.validationErrors.map(({ policyId }) => policyId));
  const problems = [
    ...answer.validationErrors,
    ...answer.validationWarnings.filter(
      ({ policyId, error }) => !faulty.has(policyId) && error.message.includes("impossible"),
    ),
  ].map(({ policyId, error }) => {
    const { file, text, line } = policies[Number(policyId)] as CedarPolicy;
    return problemOf(error, file, text, line);
  });
  if (problems.length > 0) throw new ConfigError(...problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
}
