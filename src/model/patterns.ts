/** Regular expressions that meet a model's text. */
import { createRequire } from "node:module";
import { LRUCache } from "lru-cache";
import type { RE2JS } from "re2js";

// Loaded on first use: most configurations have no pattern, and the engine slows every start.
const engine = (): typeof RE2JS => createRequire(import.meta.url)("re2js").RE2JS;

const linear = new LRUCache<string, RE2JS>({ max: 1000, memoMethod: (source) => engine().compile(source) });

/** Throws if `source` is not a pattern that runs in linear time. */
export function linearPattern(source: string): RE2JS {
  return linear.memo(source);
}

interface Matcher {
  test(text: string): boolean;
}

const fromSchemas = new LRUCache<string, Matcher>({
  max: 1000,
  memoMethod: (source) => {
    try {
      return linearPattern(engine().translateRegExp(source));
    } catch {
      // Look-arounds and back-references need a backtracking engine. The schema is pinned, so it was seen.
      return new RegExp(source, source.includes("\\p{") ? "u" : "");
    }
  },
});

/** A JSON Schema `pattern`, in linear time where its syntax allows. */
export function schemaPattern(source: string): Matcher {
  return fromSchemas.memo(source);
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
