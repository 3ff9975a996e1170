import { Ajv } from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Capability } from "../../src/gateway/capability.ts";
import { findPermit } from "../../src/gateway/find-tool.ts";
import { listTools } from "../../src/gateway/listing.ts";
import { narrowSchema } from "../../src/gateway/narrow-schema.ts";
import { validateArguments } from "../../src/gateway/validate.ts";
import { stringifyJson } from "../../src/model/json.ts";
import { admits, covers } from "../../src/model/scope.ts";
import { loadPolicy, object } from "../config/fixture.ts";

const of = fc.constantFrom;
const partial = (members) => fc.record(members, { requiredKeys: [] });
const closed = (properties, rest) => object(properties, { additionalProperties: false, ...rest });
const text = { type: "string" };
const amount = { type: "number", maximum: 3 };

/** One tool as several generators of schemas would write it. */
const DIALECTS = {
  plain: closed({ id: text, copy: text, n: amount, o: closed({ k: text, z: text }) }, { required: ["id"] }),
  references: closed(
    {
      copy: text,
      id: { $ref: "#/properties/copy" },
      n: amount,
      o: closed({ k: text, z: { $ref: "#/properties/id" } }),
    },
    { required: ["id"] },
  ),
  wrapped: closed(
    {
      id: text,
      copy: text,
      n: { anyOf: [amount, { type: "null" }] },
      o: { allOf: [{ $ref: "#/definitions/o" }] },
    },
    { required: ["id"], definitions: { o: closed({ k: text, z: text }) } },
  ),
  lists: closed(
    {
      id: { type: ["string", "array"], items: text },
      copy: { ...text, enum: ["a", "b"] },
      n: { ...amount, type: ["number", "null"] },
      o: { type: "array", items: closed({ k: text, z: text }) },
    },
    { required: ["id"] },
  ),
};

const optional = fc.boolean();
const word = fc.record({ equals: of("a", ["a", "b"], ["a", "b"], "$input.word"), optional });
const range = fc.record({ min: of(0, 1), max: of(1, 2, 5), optional }, { requiredKeys: ["max"] });
const rule = partial({
  args: partial({ id: word, copy: word, n: range, "o.k": word }),
  free: of(["copy"], ["o"], ["n", "o"]),
  calls: of(1, 2),
  ttl: of("1s", "2s"),
});
const allow = partial({ "s.read": rule, "s.write": rule, "s.w*": rule });
const letter = of("a", "a", "a", "b", "c");
const inner = partial({ k: letter, z: letter });
const argsList = fc.array(
  fc.record(
    {
      id: fc.oneof(letter, letter, fc.array(letter, { maxLength: 2 })),
      copy: letter,
      n: of(0, 1, 1, 2, 4, null),
      o: fc.oneof(inner, fc.array(inner, { maxLength: 2 })),
    },
    { requiredKeys: ["id"] },
  ),
  { minLength: 40, maxLength: 40 },
);

function grantFor(rules, inputSchema = DIALECTS.plain, role = ["s.*"]) {
  const file = {
    version: 1,
    name: "laws",
    servers: { s: { command: "node", tools: { read: { effect: "read" }, write: { effect: "write" } } } },
    roles: { staff: role },
    users: { ann: { roles: ["staff"] } },
    budgets: { b: { writes: { run: 1 } } },
    agents: { a: { budget: "b", inputs: ["word"], steps: { only: { allow: rules } } } },
  };
  const policy = loadPolicy(JSON.stringify(file), {
    pins: { "s.read": { inputSchema }, "s.write": { inputSchema } },
  });
  const scopeFor = (requested) =>
    policy.scopeFor({ agent: "a", user: "ann" }, policy.step("a", "only"), { word: ["a", "c"] }, requested);
  return { policy, scopeFor };
}

function unless(code, work) {
  try {
    return work();
  } catch (error) {
    if (error.code !== code) throw error;
    return false;
  }
}

test("a narrowed request never admits more than the step", () => {
  const seen = { granted: 0, refused: 0, admitted: 0 };
  const requests = fc.array(fc.dictionary(of("s.read", "s.write", "s.*"), rule, { minKeys: 1, maxKeys: 1 }), {
    minLength: 5,
  });
  fc.assert(
    fc.property(allow, requests, argsList, (rules, asked, calls) => {
      const { scopeFor } = grantFor(rules);
      const step = scopeFor().permits;
      for (const request of asked) {
        const narrowed = unless("scope_not_allowed", () => scopeFor(request).permits);
        if (!narrowed) {
          seen.refused++;
          continue;
        }
        seen.granted++;
        expect(covers(step, narrowed)).toBe(true);
        const admitted = calls
          .flatMap((args) => ["s.read", "s.write"].map((tool) => ({ tool, args, nowMs: 0, ageMs: 0 })))
          .filter((call) => admits(narrowed, call));
        expect(admitted.filter((call) => !admits(step, call))).toEqual([]);
        seen.admitted += admitted.length;
      }
    }),
    { numRuns: 250 },
  );
  expect(Math.min(seen.granted, seen.refused, seen.admitted / 5)).toBeGreaterThan(100);
});

test("the listed tools are those that the role, the step and the clock leave callable", () => {
  const upstreams = { get: () => ({}) };
  const counts = new Set();
  fc.assert(
    fc.property(allow, of(["s.*"], ["s.read"], []), of(0, 1000, 180_000), (rules, role, nowMs) => {
      const { policy, scopeFor } = grantFor(rules, DIALECTS.plain, role);
      const capability = new Capability({ agent: "a", step: "only", issuedAt: 0 }, scopeFor(), policy);
      const callable = [...policy.catalog.byListedName].filter(([name, tool]) =>
        unless("tool_not_granted", () => findPermit(capability, { name, tool }, upstreams, nowMs)),
      );
      expect(
        listTools(capability, upstreams, nowMs)
          .map(({ name }) => name)
          .sort(),
      ).toEqual(callable.map(([name]) => name));
      expect(callable.length).toBeLessThanOrEqual(role[0] === "s.*" ? 2 : role.length);
      counts.add(callable.length);
    }),
  );
  expect(counts).toEqual(new Set([0, 1, 2]));
});

test.each(Object.keys(DIALECTS))("the listed schema accepts exactly the calls that pass: %s", (dialect) => {
  const ajv = new Ajv({ strict: false, validateSchema: false });
  const seen = { true: 0, false: 0 };
  fc.assert(
    fc.property(of("s.read", "s.write"), rule, argsList, (id, written, calls) => {
      const { policy, scopeFor } = grantFor({ [id]: written }, DIALECTS[dialect]);
      const { permits } = scopeFor();
      const listed = ajv.compile(
        JSON.parse(stringifyJson(narrowSchema(DIALECTS[dialect], permits.get(id), 0))),
      );
      for (const args of calls) {
        const valid = Boolean(
          unless("invalid_arguments", () => validateArguments(policy.catalog.tools.get(id), args)),
        );
        const passes = valid && admits(permits, { tool: id, args, nowMs: 0, ageMs: 0 });
        expect(listed(args), JSON.stringify(args)).toBe(passes);
        if (valid) seen[passes]++;
      }
    }),
    { numRuns: 80, endOnFailure: true },
  );
  expect(Math.min(seen.true, seen.false)).toBeGreaterThan(100);
});
