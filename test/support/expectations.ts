// Each takes a request that is still under way, so it can compare what the upstream saw before and after.
import { expect } from "vitest";
import type { Remit } from "./remit.ts";
import type { Upstream } from "./upstream.ts";

type McpReply = ReturnType<Remit["mcp"]>;

export async function expectUnseen<Reply>(pending: Promise<Reply>, upstream: Upstream) {
  const before = upstream.calls();
  const reply = await pending;
  expect(upstream.calls(), "calls that reached the upstream").toEqual(before);
  return reply;
}

/** Returns the tool's result. */
export async function expectAllowed(pending: McpReply) {
  const { result, text } = await pending;
  expect(result, text).toBeDefined();
  expect(result.isError, text).toBeFalsy();
  return result;
}

/** Returns the refusal, with the `message` that the model reads. */
export async function expectRefused(pending: McpReply, code: string, upstream: Upstream) {
  const { status, result, refusal, text } = await expectUnseen(pending, upstream);
  expect({ status, isError: result?.isError, refusal }, text).toMatchObject({
    status: 200,
    isError: true,
    refusal: { code, decision: expect.stringMatching(/^dec_/) },
  });
  return { ...refusal, message: result.content[0].text };
}

export async function expectUnauthorized(pending: McpReply, upstream: Upstream) {
  const { status, headers, text } = await expectUnseen(pending, upstream);
  expect(status, text).toBe(401);
  expect(headers.get("www-authenticate")).toMatch(/^Bearer/);
}

/** An error from the HTTP API. Returns its body. */
export async function expectProblem(pending: ReturnType<Remit["request"]>, status: number) {
  const reply = await pending;
  expect(reply.status, reply.text).toBe(status);
  expect(reply.headers.get("content-type")).toContain("application/problem+json");
  expect(reply.body.code).toMatch(/^[a-z_]+$/);
  return reply.body;
}

/** Retries an assertion about something that happens in the background. */
export function eventually<Value>(read: () => Value) {
  return expect.poll(read, { timeout: 20_000, interval: 100 });
}
