/**
 * Runs the scanners of secretlint's recommended preset. They are called without secretlint's engine, whose
 * profiler keeps a record of every scan for the life of the process.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import type { SecretLintRuleContext, SecretLintSourceCode } from "@secretlint/types";
import { isObject, type Json } from "../../model/json.ts";

/** Text is scanned in windows, so that time is linear whatever a rule's pattern, and other calls get their turn. */
const WINDOW = 64 * 1024;
/** More than the longest match, a private key. */
const OVERLAP = 12 * 1024;

/** The preset's filter obeys `secretlint-disable` comments, which a model could write. */
const SCANNERS = rules.filter(({ meta }) => meta.id !== "@secretlint/secretlint-rule-filter-comments");

/** The name of the first finding that is not ignored, such as GITHUB_TOKEN. */
export async function findSecret(value: Json, ignored: string[]): Promise<string | undefined> {
  const lines: string[] = [];
  collectLines(value, "", lines);
  const text = lines.join("\n");
  for (let start = 0; ; start += WINDOW - OVERLAP) {
    const finding = await scan(text.slice(start, start + WINDOW), ignored);
    if (finding || start + WINDOW >= text.length) return finding;
    await nextTurn();
  }
}

/** A value stays beside its key, by which some secrets are known. */
function collectLines(value: Json | undefined, key: string, lines: string[]): void {
  if (typeof value === "string") {
    lines.push(`${key}: ${value}`);
    const plain = value.replace(/%([0-7][\da-f])|\\[nrt]/gi, unescapeOne);
    if (plain !== value) lines.push(`${key}: ${plain}`);
    return;
  }
  lines.push(key);
  if (Array.isArray(value)) for (const item of value) collectLines(item, "", lines);
  else if (isObject(value)) for (const name in value) collectLines(value[name], name, lines);
}

/** In a URL or in quoted JSON, an escape joins a token to the word before it, or breaks it up. */
function unescapeOne(_escape: string, hex: string | undefined): string {
  return hex ? String.fromCharCode(Number.parseInt(hex, 16)) : "\n";
}

async function scan(content: string, ignored: string[]): Promise<string | undefined> {
  let finding: string | undefined;
  const context: SecretLintRuleContext = {
    sharedOptions: {},
    // A rule's own message quotes the secret, and so is never built.
    createTranslator: () => (messageId) => ({ messageId: String(messageId), message: "", data: undefined }),
    report: ({ message: { messageId } }) => {
      if (!ignored.includes(messageId)) finding ??= messageId;
    },
    ignore: () => {},
  };
  // With no path, no rule reads a file.
  const source = { content, contentType: "text", ext: "" } as SecretLintSourceCode;
  for (const scanner of SCANNERS) await scanner.create(context, {}).file?.(source);
  return finding;
}
