/** Puts a call's arguments into an operation's path and query, where they stay values. */
import { isNumeric, type Json, type JsonObject, listOf, own } from "./json.ts";
import { type Operation, PLACEHOLDER } from "./operation.ts";
import { Refusal } from "./refusal.ts";

/** Servers and proxies decode, fold and trim before they route, so encoding these is not enough. */
const LEAVES_SEGMENT = /[/\\?#\p{Cc}]|%(?:[\da-f]{2}|u[\da-f]{4})|^[.\s]*(?:;|$)/iu;

/** What follows the base URL's path. Throws a refusal. */
export function fillPath({ path }: Operation, args: JsonObject): string {
  return path.replace(PLACEHOLDER, (_placeholder, name: string) => {
    const text = textOf(name, own(args, name));
    if (LEAVES_SEGMENT.test(text.normalize("NFKC")))
      throw invalid(
        name,
        "must be one part of a path: not empty, not only dots, and without / \\ ? # or %XX",
      );
    return encodeURIComponent(text);
  });
}

/** `name=value` pairs. A list repeats its name, and null is left out. Throws a refusal. */
export function fillQuery({ query }: Operation, args: JsonObject): string[] {
  return Object.keys(query).flatMap((name) =>
    listOf<Json>(own(args, name) ?? []).map(
      (value) => `${encodeURIComponent(name)}=${encodeURIComponent(textOf(name, value))}`,
    ),
  );
}

function textOf(name: string, value: Json | undefined): string {
  if (typeof value !== "string" && typeof value !== "boolean" && !isNumeric(value))
    throw invalid(name, "goes into a URL, so it must be text, a number or a boolean");
  if (/\p{Cs}/u.test(String(value))) throw invalid(name, "must be valid Unicode");
  return String(value);
}

function invalid(argument: string, demand: string): Refusal {
  return new Refusal("invalid_arguments", `${argument} ${demand}.`, { argument });
}
