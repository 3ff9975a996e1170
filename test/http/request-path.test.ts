import "../support/seed.ts";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../../src/model/refusal.ts";
import { requestFor } from "../../src/upstreams/http/server.ts";

const base = new URL("https://api.test/v1/?version=2");
const operation = {
  method: "GET",
  path: "/a/{first}/b/{second}",
  params: { first: {}, second: {} },
  query: { q: {} },
  required: [],
};
const pieces = [..."./\\?#%&=@:; \t\n．／", "..", "%2e", "%2F", "%25", "2e", "//other.test", "\ud800"];
const value = fc.oneof(
  fc.string({ unit: fc.constantFrom(...pieces, "a", "é"), maxLength: 4 }),
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.integer(),
);

test("no argument changes the origin, or any part of the URL but its own", () => {
  const counts = { sent: 0, refused: 0 };
  const property = fc.property(fc.record({ first: value, second: value, q: value }), (args) => {
    let url: URL;
    try {
      ({ url } = requestFor(base, operation, args));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      counts.refused++;
      return;
    }
    counts.sent++;
    expect([url.origin, url.username, url.hash]).toEqual([base.origin, "", ""]);
    expect([...url.searchParams]).toEqual([
      ["version", "2"],
      ["q", String(args.q)],
    ]);
    // As a server sees it that decodes the path first, and then parses it again.
    const decoded = decodeURIComponent(url.pathname);
    expect(decoded.split("/")).toEqual(["", "v1", "a", String(args.first), "b", String(args.second)]);
    const reparsed = new URL(`${base.origin}${decoded.normalize("NFKC")}/end`).pathname;
    expect(reparsed).toMatch(/^\/v1\/a\/[^/]+\/b\/[^/]+\/end$/);
  });
  fc.assert(property, { numRuns: 5000 });
  expect(Math.min(counts.sent, counts.refused)).toBeGreaterThan(1000);
});
