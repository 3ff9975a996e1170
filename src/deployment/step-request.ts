/** The one extra tool of a hosted run. A model can only ask: the workflow, the user's roles and the user decide. */
import type { Call } from "../gateway/call.ts";
import type { Capability } from "../gateway/capability.ts";
import type { ApprovalRule } from "../model/approval.ts";
import { asObject, type JsonObject } from "../model/json.ts";
import { RequestError } from "../model/request-error.ts";
import { findExcess, type Scope } from "../model/scope.ts";
import { listSome } from "../model/text.ts";
import { DAY_MS } from "../model/time.ts";
import { describeTool, PLAIN_READ } from "../policy/catalog.ts";
import type { Policy } from "../policy/policy.ts";
import type { Step } from "../policy/workflow.ts";
import type { Reply } from "../upstreams/caller.ts";
import type { HostedRun, Offer } from "./hosted-run.ts";

export const REQUEST_TOOL = "remit__request_capability";

const REASON = {
  type: "string",
  maxLength: 1000,
  description: "Why the task needs it. The user may be shown this.",
};

const TOOL = describeTool(
  {
    id: "remit.request_capability",
    kind: "tool",
    server: "remit",
    name: "request_capability",
    listedName: REQUEST_TOOL,
  },
  PLAIN_READ,
  {
    inputSchema: {
      type: "object",
      properties: { step: { type: "string" }, reason: REASON, adds: {} },
      required: ["step", "reason"],
    },
  },
);

const ASK_USER: ApprovalRule = { kind: "confirm", count: 1, ttl_ms: DAY_MS };

function namesOf({ catalog }: Policy, tools: Iterable<string>): string[] {
  return [...tools].map((id) => catalog.tools.get(id)?.listedName ?? id);
}

export function requestDefinition(policy: Policy, offers: Offer[]): JsonObject {
  return requestToolFor(
    policy,
    offers.map(({ step, scope }) => ({ step, tools: scope.permits.keys() })),
  );
}

export function requestToolFor(
  policy: Policy,
  offers: { step: Step; tools: Iterable<string> }[],
): JsonObject {
  const lines = offers.map(
    ({ step, tools }) =>
      `- ${step.name}: ${step.description ? `${step.description} ` : ""}Tools: ${listSome(namesOf(policy, tools), 20) || "none"}.`,
  );
  return {
    name: REQUEST_TOOL,
    title: "Request a capability",
    description: [
      "Ask to move to another step of the workflow. Its tools then replace those of the present step.",
      ...lines,
    ].join("\n"),
    inputSchema: {
      type: "object",
      properties: { step: { type: "string", enum: offers.map(({ step }) => step.name) }, reason: REASON },
      required: ["step", "reason"],
    },
  };
}

/** The tools with which `next` could change something that `present` could not. */
export function addedWrites({ catalog }: Policy, present: Scope, next: Scope): string[] {
  return [...next.values()].flatMap((permit) => {
    const held = present.get(permit.tool);
    const writes = catalog.tools.get(permit.tool)?.effect !== "read" && !permit.preview_only;
    return writes && (!held || findExcess({ ...held, ttl_ms: permit.ttl_ms }, permit)) ? permit.tool : [];
  });
}

/** The request as a call with a permit of its own, so that it is checked, confirmed and recorded like any other. */
export function stepRequest(run: HostedRun, { policy, step, scope, grant }: Capability, call: Call): Call {
  const offers = run.offers(step.next);
  if (offers.length === 0) return call;
  const args = asObject(call.args);
  const offer = offers.find((candidate) => candidate.step.name === args.step);
  const adds = offer ? addedWrites(policy, scope.permits, offer.scope.permits) : [];
  const serve = async (): Promise<Reply> => {
    try {
      await run.enter(String(args.step));
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      return { result: { isError: true, content: [{ type: "text", text: `Refused: ${error.message}` }] } };
    }
    const tools = listSome(namesOf(policy, run.capability.scope.permits.keys()), 50) || "none";
    return {
      result: {
        content: [{ type: "text", text: `The run is now in the step ${args.step}. Its tools: ${tools}.` }],
      },
    };
  };
  return {
    name: call.name,
    tool: TOOL,
    // `adds` is Remit's own word to the user, whatever the model sent.
    args: { ...args, adds },
    identity: { step: args.step, from: step.name, adds },
    permit: {
      tool: TOOL.id,
      ttl_ms: grant.expiresAt - grant.issuedAt,
      args: {
        step: { conditions: [{ kind: "one_of", bound: offers.map((candidate) => candidate.step.name) }] },
      },
      approval: (offer?.step.ask ?? adds.length > 0) ? [ASK_USER] : undefined,
    },
    serve,
  };
}
