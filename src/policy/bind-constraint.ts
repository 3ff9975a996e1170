/** From a constraint as it is written to the conditions that it stands for. */

import type { ConditionsSpec, ConstraintSpec } from "../config/rule-schema.ts";
import type { Condition } from "../model/conditions.ts";
import type { Constraint } from "../model/constraint.ts";
import { normalHostPattern } from "../model/hosts.ts";
import { isNumeric, isObject, listOf, readNumber, type Scalar, stringifyJson } from "../model/json.ts";
import { FOUND } from "../model/objects.ts";
import { linearPattern } from "../model/patterns.ts";
import { messageOf, shorten } from "../model/text.ts";
import { periodOf } from "../model/time.ts";
import { resolveToolPath, type Tool } from "./catalog.ts";

/** A constraint that cannot be given a meaning. */
export class BindingError extends Error {
  constructor(
    cause: string,
    readonly fix: string,
  ) {
    super(cause);
  }
}

/** Makes a BindingError from `work` say which argument it is about. */
export function aboutArgument<Result>(tool: Tool, argument: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof BindingError
      ? new BindingError(`${argument} of ${tool.id}: ${error.message}.`, error.fix)
      : error;
  }
}

/** The values of `$input.NAME`, `$user.id` or `$user.tenant`. Undefined while they are not known, as at load. */
export type Lookup = (reference: string) => Scalar[] | undefined;

export interface Site {
  tool: Tool;
  argument: string;
  /** What a relative path in the rule starts from. */
  folder: string | undefined;
  lookup: Lookup;
  keepsUnbound?: boolean;
}

interface Operand {
  value: Scalar;
  fromInput: boolean;
  isFoundId?: boolean;
}

export function isReference(value: unknown): value is `$${string}` {
  return typeof value === "string" && /^\$[a-z]+\.\S/i.test(value);
}

/** A plain value or list is short for `equals`. */
export function conditionsOf(written: ConstraintSpec): ConditionsSpec {
  return (isObject(written) ? written : { equals: written }) as ConditionsSpec;
}

/** A condition whose inputs are not known is left out or, for a review, kept by their names. */
export function bindConstraint(written: ConstraintSpec, site: Site): Constraint {
  const spec = conditionsOf(written);
  const conditions: Condition[] = [];
  const each = <Bound>(
    values: Scalar | Scalar[] | undefined,
    read: (operand: Operand) => Bound,
  ): Bound[] | undefined =>
    values === undefined ? undefined : operandsOf(listOf(values), site.lookup)?.map(read);
  const path = (operand: Operand): string => pathOf(operand, site);
  const isPath = spec.under !== undefined || site.tool.paths.has(site.argument);

  const values = each(spec.equals, (operand) => (isPath ? path(operand) : asArgument(operand, site)));
  if (values) conditions.push({ kind: "one_of", bound: values });
  for (const kind of ["min", "max"] as const) {
    const bound = single(
      each(spec[kind], ({ value }) => (isNumeric(value) ? value : notA("number", value))),
      kind,
    );
    if (bound !== undefined) conditions.push({ kind, bound });
  }
  for (const kind of ["under", "host", "domain"] as const) {
    const bound = each(spec[kind], kind === "under" ? path : hostOf);
    const ported = kind === "domain" ? bound?.find((domain) => domain.includes(":")) : undefined;
    if (ported) notA("mail domain, such as example.com", ported);
    if (bound) conditions.push({ kind, bound });
  }
  if (spec.relative_path) {
    if (isPath) throw new BindingError("a path is made absolute before it is checked", "Use `under` for it.");
    conditions.push({ kind: "relative_path", bound: true });
  }
  if (spec.pattern !== undefined) conditions.push({ kind: "pattern", bound: patternOf(spec.pattern) });
  if (spec.within) {
    const { from, to, last } = spec.within;
    if ((from ?? to ?? last) === undefined)
      throw new BindingError("`within` is empty", "Give it from, to or last.");
    const [earliest, latest] = [from, to].map((time) =>
      single(
        each(time, ({ value }) => periodOf(String(value)) ?? notA("date, or a time with its offset", value)),
        "within",
      ),
    );
    if (earliest) conditions.push({ kind: "not_before", bound: earliest.first });
    if (latest) conditions.push({ kind: "not_after", bound: latest.last });
    if (last !== undefined) conditions.push({ kind: "max_age_ms", bound: last });
  }
  const { equals, min, max, under, host, domain, within } = spec;
  for (const [key, operands] of site.keepsUnbound
    ? Object.entries({ equals, min, max, under, host, domain, from: within?.from, to: within?.to })
    : []) {
    if (operands === undefined || operandsOf(listOf(operands), site.lookup)) continue;
    conditions.push({
      kind: "unbound",
      bound: {
        key,
        operands: listOf(operands).map((operand) =>
          isReference(operand) ? operand : stringifyJson(operand),
        ),
      },
    });
  }
  return { conditions, optional: spec.optional || undefined };
}

export function operandsOf(written: Scalar[], lookup: Lookup): Operand[] | undefined {
  const groups = written.map((value): Operand[] | undefined => {
    if (isReference(value))
      return lookup(value)?.map((found) => ({
        value: found,
        fromInput: true,
        isFoundId: value.startsWith(FOUND),
      }));
    return [
      {
        value: typeof value === "string" && isReference(value.slice(1)) ? value.replace(/^\$/, "") : value,
        fromInput: false,
      },
    ];
  });
  return groups.every((group) => group !== undefined) ? groups.flat() : undefined;
}

/** Found ids are kept as text, and some tools take them as numbers. */
function asArgument({ value, isFoundId }: Operand, { tool, argument }: Site): Scalar {
  const takesText =
    !isFoundId ||
    (tool.shape?.at(argument)?.layers.some(({ types }) => types?.has("string") ?? true) ?? true);
  return takesText || !/^-?\d+$/.test(String(value)) ? value : readNumber(String(value));
}

function single<Bound>(bounds: Bound[] | undefined, key: string): Bound | undefined {
  if (bounds && bounds.length !== 1)
    throw new BindingError(`\`${key}\` takes one value, not a list`, "Give it one value.");
  return bounds?.[0];
}

function notA(kind: string, value: Scalar): never {
  throw new BindingError(`${shorten(stringifyJson(value), 60)} is not a ${kind}`, `Give a ${kind}.`);
}

function pathOf({ value, fromInput }: Operand, { tool, folder }: Site): string {
  if (typeof value !== "string") return notA("path", value);
  try {
    return resolveToolPath(tool, value, fromInput ? tool.base : folder);
  } catch (error) {
    throw new BindingError(
      `${shorten(stringifyJson(value), 60)} cannot be resolved: ${messageOf(error)}`,
      "Give a plain path.",
    );
  }
}

function hostOf({ value, fromInput }: Operand): string {
  const host = typeof value === "string" ? normalHostPattern(value) : undefined;
  // An input is data: it names one host, and is never a wildcard.
  return host === undefined || (fromInput && host.includes("*"))
    ? notA("host name, such as example.com", value)
    : host;
}

function patternOf(source: string): string {
  if (/\$(?:input|user)\./.test(source)) {
    throw new BindingError("an input is data, and cannot be part of a pattern", "Use `equals: $input.NAME`.");
  }
  try {
    linearPattern(source);
  } catch (error) {
    throw new BindingError(
      `the pattern is not valid (${messageOf(error)})`,
      "Use RE2 syntax, which has no look-around or back-reference.",
    );
  }
  return source;
}
