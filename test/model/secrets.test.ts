import fc from "fast-check";
import { expect, test } from "vitest";
import { Redactor } from "../../src/model/secrets.ts";

const SECRET = 'sk/"live"+(a.b)*9';

function redactorOf(...secrets) {
  const redactor = new Redactor();
  for (const secret of secrets) redactor.add(secret);
  return redactor;
}

test.each([SECRET, 'sk/\\"live\\"+(a.b)*9', 'sk\\/\\"live\\"+(a.b)*9', encodeURIComponent(SECRET)])(
  "masks %s",
  (echo) => {
    expect(redactorOf(SECRET).text(`a ${echo} b ${echo}`)).toBe("a [redacted] b [redacted]");
  },
);

test("masks base64 wherever the secret starts in the data", () => {
  fc.assert(
    fc.property(
      fc.string(),
      fc.string(),
      fc.constantFrom("base64", "base64url"),
      (before, after, encoding) => {
        expect(redactorOf(SECRET).text(Buffer.from(before + SECRET + after).toString(encoding))).toContain(
          "[redacted]",
        );
      },
    ),
  );
});

test("a secret that starts with another is masked whole", () => {
  expect(redactorOf("abcd1234", "abcd1234-more").text("abcd1234-more")).toBe("[redacted]");
});

test("one line of a key file is masked", () => {
  expect(redactorOf("-----BEGIN-----\n0123456789abcdefgh\n-----END-----").text("0123456789abcdefgh")).toBe(
    "[redacted]",
  );
});

test("keys, nested values and numbers are masked, and a clean value is not copied", () => {
  const redactor = redactorOf(SECRET, "73914628");
  const clean = { a: [1, "b", null] };
  expect(redactor.json({ [SECRET]: [{ a: SECRET, pin: 73914628 }] })).toEqual({
    "[redacted]": [{ a: "[redacted]", pin: "[redacted]" }],
  });
  expect(redactor.json(clean)).toBe(clean);
});
