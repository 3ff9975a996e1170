import fc from "fast-check";
import { expect, test } from "vitest";
import { Redactor } from "../../src/model/secrets.ts";
import { TokenSet } from "../../src/model/token-set.ts";

test("a token is masked wherever it lies, just as a lasting secret is", () => {
  const token = fc.stringMatching(/^[\w.+/-]{8,60}$/);
  const spell = fc.constantFrom(String, encodeURIComponent, btoa);
  const property = fc.property(token, spell, fc.nat(20), fc.nat(20), (secret, spelling, before, after) => {
    const [lasting, passing] = [new Redactor(), new Redactor()];
    lasting.add(secret);
    passing.addToken(secret, 1, 0);
    const text = " ".repeat(before) + spelling(secret) + " ".repeat(after);
    expect(passing.json({ text })).toEqual({ text: lasting.text(text) });
    expect(passing.text(text)).toContain("[redacted]");
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("tokens that turn over are let go, and live ones stay", () => {
  const tokens = new TokenSet((token) => [token]);
  const named = (second) => `token-number-${second}-of-many`;
  tokens.add("one-that-lasts-long", Infinity, 0);
  for (let second = 0; second < 10_000; second++)
    tokens.add(named(second), (second + 100) * 1000, second * 1000);
  expect(tokens.size).toBeLessThan(200);
  expect(tokens.mask(`${named(0)} ${named(9900)} one-that-lasts-long`, "*")).toBe(`${named(0)} * *`);
});
