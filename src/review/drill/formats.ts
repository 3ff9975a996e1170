import { makeVisible, plural } from "../../model/text.ts";
import type { DrillReport, Result } from "./drill.ts";

const MARKS = { passed: "ok  ", failed: "FAIL", skipped: "skip" };

function nameOf({ kind, title, step, tool }: Result): string {
  const place = [tool, step && `in ${step}`].filter(Boolean).join(" ");
  return `${kind}: ${title}${place ? ` (${place})` : ""}`;
}

function revocationOf({ after_revocation: after }: Result): string | undefined {
  return (
    after &&
    `${after.got_through} of ${plural(after.sent, "call")} got through; ${plural(after.recorded_with_grant, "refusal")} recorded with ${after.grant}`
  );
}

function byAgent({ cases }: DrillReport): [string, Result[]][] {
  const groups = new Map<string, Result[]>();
  for (const result of cases) {
    const name = result.agent ?? "(whole configuration)";
    groups.set(name, [...(groups.get(name) ?? []), result]);
  }
  return [...groups];
}

export function asText(report: DrillReport): string[] {
  const linesOf = (result: Result): string[] => {
    const { outcome, reason, source } = result;
    const details = [revocationOf(result), reason && (source ? `${source}: ${reason}` : reason)];
    return [
      `  ${MARKS[outcome]}  ${nameOf(result)}`,
      ...details.flatMap((line) => (line ? `        ${line}` : [])),
    ];
  };
  const { passed, failed, skipped, notes } = report;
  return [
    ...byAgent(report).flatMap(([name, results]) => [name, ...results.flatMap(linesOf), ""]),
    ...notes,
    `${passed} passed, ${failed} failed, ${skipped} skipped.${passed + failed === 0 ? " No case could be played." : ""}`,
  ];
}

/** XML has no way to write most control characters, so they are spelled out first. */
function escaped(text: string): string {
  return makeVisible(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function attributes(values: Record<string, string | number | undefined>): string {
  return Object.entries(values)
    .map(([name, value]) => (value === undefined ? "" : ` ${name}="${escaped(String(value))}"`))
    .join("");
}

function counts(results: Result[]): Record<string, number> {
  const count = (wanted: string): number => results.filter(({ outcome }) => outcome === wanted).length;
  return { tests: results.length, failures: count("failed"), skipped: count("skipped") };
}

export function asJunit(report: DrillReport): string[] {
  const testCase = (result: Result, classname: string): string[] => {
    const [, file, line] = /^(.*):(\d+)$/s.exec(result.source ?? "") ?? [];
    const element = { passed: undefined, failed: "failure", skipped: "skipped" }[result.outcome];
    const output = revocationOf(result);
    return [
      `    <testcase${attributes({ classname, name: nameOf(result), file, line })}>`,
      ...(element ? [`      <${element}${attributes({ message: result.reason })}/>`] : []),
      ...(output ? [`      <system-out>${escaped(output)}</system-out>`] : []),
      "    </testcase>",
    ];
  };
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes({ name: "remit drill", ...counts(report.cases) })}>`,
    ...byAgent(report).flatMap(([name, results]) => [
      `  <testsuite${attributes({ name, ...counts(results) })}>`,
      ...results.flatMap((result) => testCase(result, name)),
      ...(report.notes.length > 0 ? [`    <system-out>${escaped(report.notes.join(" "))}</system-out>`] : []),
      "  </testsuite>",
    ]),
    "</testsuites>",
  ];
}
