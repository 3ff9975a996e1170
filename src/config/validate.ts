/** Checks data against a zod schema, and says in plain words what is wrong. */
import * as z from "zod";
import { isNumeric, isObject, stringifyJson } from "../model/json.ts";
import { shorten } from "../model/text.ts";
import { type Path, type Report, suggest } from "./problems.ts";

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  ExactNumber: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  tuple: "a list",
  object: "a map",
  record: "a map",
};

const EXAMPLES: Record<string, string> = {
  array: "[a, b]",
  object: "{} or { key: value }",
  record: "{ key: value }",
};

export function validate<Schema extends z.ZodType>(
  schema: Schema,
  data: unknown,
  report: Report,
): z.output<Schema> | undefined {
  const result = schema.safeParse(data, {
    reportInput: true,
    error: (issue) => {
      if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject)
        return Object.keys(issue.inst.shape).join();
      return issue.code === "invalid_type" ? TYPE_NAMES[issue.expected] : undefined;
    },
  });
  for (const issue of result.error?.issues ?? []) explain(issue, [], report);
  return result.data;
}

export function dottedPath(path: Path): string {
  return path
    .map((key, index) => (typeof key === "number" ? `[${key}]` : `${index ? "." : ""}${String(key)}`))
    .join("");
}

function explain(issue: Issue, parent: Path, report: Report): void {
  const path = [...parent, ...issue.path];
  const subject = dottedPath(path) || "The content";
  if (issue.code === "unrecognized_keys") {
    for (const key of issue.keys) {
      report(
        [...path, key],
        `"${key}" is not a key of ${path.length ? subject : "the top level"}.`,
        suggest(key, issue.message.split(","), "Remove it: Remit would not act on it."),
      );
    }
  } else if (issue.code === "invalid_key") {
    report(
      path,
      `"${String(path.at(-1))}" cannot be a key here.`,
      `Use ${issue.issues.flatMap(expectations).join(" or ")}.`,
    );
  } else if (issue.code === "invalid_union" && fittingBranch(issue)) {
    for (const inner of fittingBranch(issue) ?? []) explain(inner, path, report);
  } else {
    const expected = [...new Set(expectations(issue))].join(" or ");
    if (issue.input === undefined) report(path, `${subject} is missing.`, `Add it: it must be ${expected}.`);
    else
      report(
        path,
        `${subject} must be ${expected}, but is ${describeValue(issue.input)}.`,
        fixFor(issue, expected),
      );
  }
}

/** The alternative that the writer meant: the one whose type fits the value. */
function fittingBranch(union: z.core.$ZodIssueInvalidUnion): Issue[] | undefined {
  const fits = (issue: Issue): boolean => {
    if (issue.path.length > 0) return true;
    if (issue.code === "invalid_union") return fittingBranch(issue) !== undefined;
    return (
      issue.code !== "invalid_type" && (issue.code !== "invalid_value" || typeof issue.input === "string")
    );
  };
  return union.errors.find((issues) => issues.every(fits));
}

function expectations(issue: Issue): string[] {
  switch (issue.code) {
    case "invalid_union":
      return issue.errors.flat().flatMap(expectations);
    case "invalid_value":
      return issue.values.map(String);
    case "too_small":
      return [issue.origin === "number" ? `at least ${issue.minimum}` : "something that is not empty"];
    case "too_big":
      return [issue.origin === "array" ? `a list of ${issue.maximum}` : `at most ${issue.maximum}`];
    default:
      return [issue.message];
  }
}

function describeValue(value: unknown): string {
  if (value === null) return "empty";
  if (Array.isArray(value)) return value.length > 0 ? "a list" : "an empty list";
  return isObject(value) ? "a map" : shorten(stringifyJson(value), 60);
}

function fixFor(issue: Issue, expected: string): string {
  if (/^(?:a (?:whole )?number|\d)/.test(expected) && /^"-?[\d.]+"$/.test(stringifyJson(issue.input)))
    return "Remove the quotes.";
  if (issue.code === "invalid_value") return suggest(String(issue.input), issue.values.map(String));
  if (expected.startsWith("text") && (isNumeric(issue.input) || typeof issue.input === "boolean"))
    return "Put it in quotes.";
  const example = issue.code === "invalid_type" ? EXAMPLES[issue.expected] : undefined;
  return `Write ${example ? `it as ${example}` : expected}.`;
}
