import { offeringsOf } from "./offerings.ts";
import type { Path, Report } from "./problems.ts";
import { suggest } from "./problems.ts";
import type { ConfigSpec } from "./schema.ts";

/** Every declared tool, as `server.tool`, and every other offering. */
export function declaredTools(spec: ConfigSpec): Set<string> {
  return new Set(
    Object.entries(spec.servers).flatMap(([name, server]) =>
      offeringsOf(server).map(({ key }) => `${name}.${key}`),
    ),
  );
}

/** The tools among `declared` that `server.tool`, or a pattern that ends in `*`, names. */
export function matchTools(pattern: string, declared: ReadonlySet<string>): string[] {
  if (!pattern.endsWith("*")) return declared.has(pattern) ? [pattern] : [];
  const prefix = pattern.slice(0, -1);
  return [...declared].filter((tool) => tool.startsWith(prefix));
}

export function checkToolPattern(
  pattern: string,
  declared: ReadonlySet<string>,
  path: Path,
  report: Report,
): void {
  if (pattern !== "*" && !/^[^.*]+\.[^*]*\*?$/.test(pattern)) {
    const fix = suggest(
      pattern.replace("__", "."),
      declared,
      "Write server.tool, or server.prefix* with one * at the end.",
    );
    report(path, `"${pattern}" is neither a tool nor a pattern.`, fix);
  } else if (matchTools(pattern, declared).length === 0) {
    report(
      path,
      `"${pattern}" matches no declared tool.`,
      suggest(pattern, declared, "Declare it under its server's `tools`."),
    );
  }
}
