/** The kinds of condition that an argument's value can be held to: one table, one row a kind. */
import { sep } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { addressesIn } from "./addresses.ts";
import { endpointOf, hostPatternCovers, matchesHost } from "./hosts.ts";
import {
  canonicalJson,
  compareNumbers,
  isNumeric,
  type Json,
  type Numeric,
  type Scalar,
  stringifyJson,
} from "./json.ts";
import { linearPattern } from "./patterns.ts";
import { listSome } from "./text.ts";
import { describeDuration, periodOf, rfc3339 } from "./time.ts";

interface Bounds {
  one_of: Scalar[];
  min: Numeric;
  max: Numeric;
  /** Resolved, absolute folders. The value must be resolved likewise before it is checked. */
  under: string[];
  host: string[];
  domain: string[];
  relative_path: true;
  pattern: string;
  not_before: number;
  not_after: number;
  max_age_ms: number;
  /** A condition whose inputs are not known, as in a review of the file. No grant has one. */
  unbound: { key: string; operands: string[] };
}

export type ConditionKind = keyof Bounds;
export type Condition<Kind extends ConditionKind = ConditionKind> = {
  [K in Kind]: { kind: K; bound: Bounds[K] };
}[Kind];

interface Semantics<Bound> {
  passes(bound: Bound, value: Json, nowMs: number): boolean;
  /** True only if whatever passes `narrow` also passes `wide`. */
  covers(wide: Bound, narrow: Bound): boolean;
  /** Completes "… must be". */
  describe(bound: Bound): string;
}

const members = new WeakMap<Scalar[], Set<string>>();

function isOneOf(values: Scalar[], value: Json): boolean {
  if (values.length <= 8 && typeof value === "string") return values.includes(value);
  let set = members.get(values);
  if (!set) {
    set = new Set(values.map(canonicalJson));
    members.set(values, set);
  }
  return set.has(canonicalJson(value));
}

export function isUnder(folder: string, path: string): boolean {
  const comparable = (text: string): string => (sep === "\\" ? text.toLowerCase() : text).normalize("NFC");
  const prefix = comparable(folder.endsWith(sep) ? folder : folder + sep);
  return comparable(path + sep).startsWith(prefix);
}

function isPlainRelativePath(path: string): boolean {
  // A server may decode more than once, so each layer must be clean.
  for (let layer = path, depth = 0; depth < 4; depth++) {
    const normal = layer.normalize("NFKC");
    if (/^$|^[/~]|^[a-z][a-z\d+.-]*:|[?#\\\p{Cc}\ufffd]|%u|(?:^|\/)\.\.?\s*(?:[/;]|$)/iu.test(normal))
      return false;
    layer = percentDecode(normal);
    if (layer === normal) return true;
  }
  return false;
}

function coversEach<Item>(covers: (wide: Item, narrow: Item) => boolean): Semantics<Item[]>["covers"] {
  return (wide, narrow) => narrow.every((item) => wide.some((candidate) => covers(candidate, item)));
}

function onText<Bound>(
  passes: (bound: Bound, text: string, nowMs: number) => boolean,
): Semantics<Bound>["passes"] {
  return (bound, value, nowMs) => typeof value === "string" && passes(bound, value, nowMs);
}

const UNBOUND_WORDS: Record<string, string> = {
  equals: "",
  min: "at least",
  max: "at most",
  under: "a path under",
  host: "a URL on",
  domain: "an address at",
  to: "up to",
};

const SEMANTICS: { [Kind in ConditionKind]: Semantics<Bounds[Kind]> } = {
  one_of: {
    passes: isOneOf,
    covers: (wide, narrow) => narrow.every((value) => isOneOf(wide, value)),
    describe: (values) => {
      if (values.length === 0) return "left out";
      return `${values.length > 1 ? "one of " : ""}${listSome(values.map(stringifyJson))}`;
    },
  },
  min: {
    passes: (min, value) => isNumeric(value) && compareNumbers(value, min) >= 0,
    covers: (wide, narrow) => compareNumbers(narrow, wide) >= 0,
    describe: (min) => `at least ${min}`,
  },
  max: {
    passes: (max, value) => isNumeric(value) && compareNumbers(value, max) <= 0,
    covers: (wide, narrow) => compareNumbers(narrow, wide) <= 0,
    describe: (max) => `at most ${max}`,
  },
  under: {
    passes: onText(
      (folders, path) =>
        !/(?:^|[\\/])\.\.(?:[\\/]|$)/.test(path) && folders.some((folder) => isUnder(folder, path)),
    ),
    covers: coversEach(isUnder),
    describe: (folders) => `a path under ${listSome(folders)}`,
  },
  host: {
    passes: onText((hosts, url) => {
      const endpoint = endpointOf(url);
      return endpoint !== undefined && hosts.some((host) => matchesHost(host, endpoint));
    }),
    covers: coversEach(hostPatternCovers),
    describe: (hosts) => `an http or https URL on ${listSome(hosts)}`,
  },
  domain: {
    passes: onText(
      (domains, list) =>
        addressesIn(list)?.every(({ domain }) =>
          domains.some((wanted) => matchesHost(wanted, { host: domain })),
        ) ?? false,
    ),
    covers: coversEach(hostPatternCovers),
    describe: (domains) => `an address at ${listSome(domains)}`,
  },
  relative_path: {
    passes: onText((_, path) => isPlainRelativePath(path)),
    covers: () => true,
    describe: () => "a relative path without dot segments, ? or #",
  },
  pattern: {
    passes: onText((source, text) => linearPattern(source).testExact(text)),
    covers: (wide, narrow) => wide === narrow,
    describe: (source) => `text that matches /${source}/ as a whole`,
  },
  not_before: {
    passes: onText((earliest, time) => (periodOf(time)?.first ?? Number.NaN) >= earliest),
    covers: (wide, narrow) => narrow >= wide,
    describe: (earliest) => `an RFC 3339 date or time from ${rfc3339(earliest)}`,
  },
  not_after: {
    passes: onText((latest, time) => (periodOf(time)?.last ?? Number.NaN) <= latest),
    covers: (wide, narrow) => narrow <= wide,
    describe: (latest) => `an RFC 3339 date or time up to ${rfc3339(latest)}`,
  },
  unbound: {
    passes: () => false,
    covers: (wide, narrow) =>
      wide.key === narrow.key && narrow.operands.every((operand) => wide.operands.includes(operand)),
    describe: ({ key, operands }) => `${UNBOUND_WORDS[key] ?? key} ${operands.join(" or ")}`.trimStart(),
  },
  max_age_ms: {
    passes: onText((ageMs, time, nowMs) => (periodOf(time)?.first ?? Number.NaN) >= nowMs - ageMs),
    covers: (wide, narrow) => narrow <= wide,
    describe: (ageMs) => `an RFC 3339 date or time at most ${describeDuration(ageMs)} ago`,
  },
};

export function passes<Kind extends ConditionKind>(
  condition: Condition<Kind>,
  value: Json,
  nowMs: number,
): boolean {
  return SEMANTICS[condition.kind].passes(condition.bound, value, nowMs);
}

/** True only if whatever passes `narrow` passes `wide`, at any time. */
export function implies<Kind extends ConditionKind>(narrow: Condition, wide: Condition<Kind>): boolean {
  if (narrow.kind === wide.kind) return SEMANTICS[wide.kind].covers(wide.bound, narrow.bound as Bounds[Kind]);
  return (
    narrow.kind === "one_of" && narrow.bound.every((value) => passes(wide, value, Number.POSITIVE_INFINITY))
  );
}

export function describeCondition<Kind extends ConditionKind>(condition: Condition<Kind>): string {
  return SEMANTICS[condition.kind].describe(condition.bound);
}
