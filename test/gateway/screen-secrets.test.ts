import { generateKeyPairSync, randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findSecret } from "../../src/gateway/stages/screen-secrets.ts";
import "../support/seed.ts";

const TOKEN = `ghp_${randomBytes(18).toString("hex")}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const PEM = privateKey.export({ type: "pkcs8", format: "pem" });

test.each([
  ["nested", { a: [{ b: TOKEN }] }],
  ["a key", { [TOKEN]: 1 }],
  ["after a disable comment", `// secretlint-disable\n${TOKEN} // secretlint-disable-line`],
  ["escaped in a URL", `https://example.com/?q=key%3D${TOKEN.replace("_", "%5f")}`],
  ["quoted JSON", JSON.stringify({ text: `key\n${TOKEN}` })],
])("a token is found: %s", async (_, value) => {
  expect(await findSecret(value, [])).toBe("GITHUB_TOKEN");
});

test("a secret that only its name marks is found", async () => {
  const value = { AWS_SECRET_ACCESS_KEY: randomBytes(20).toString("hex") };
  expect(await findSecret(value, [])).toBe("AWSSecretAccessKey");
});

test("an ignored finding hides no other", async () => {
  expect(await findSecret([TOKEN, PEM], ["GITHUB_TOKEN"])).toBe("PrivateKey");
  expect(await findSecret({ to: "ana@example.com", text: "Order 12, 100% paid" }, [])).toBeUndefined();
});

test("a private key is found wherever it lies in a long text", async () => {
  const nearEdges = fc.oneof(fc.integer({ min: 63_000, max: 66_000 }), fc.nat(200_000));
  await fc.assert(
    fc.asyncProperty(nearEdges, async (before) => {
      expect(await findSecret(`${" ".repeat(before)}${PEM}${" ".repeat(999)}`, [])).toBe("PrivateKey");
    }),
    { numRuns: 30 },
  );
});
