/** What an exchanged token may do: its grant's permits on one server, or less where that is asked for. */
import * as z from "zod";
import { allLabels } from "../../config/label-references.ts";
import { allowSchema } from "../../config/rule-schema.ts";
import { type Grant, type Inputs, serverOf } from "../../model/grant.ts";
import { JsonDepthError, parseJson } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import { type Permit, scopeOf } from "../../model/scope.ts";
import type { ToolDetail } from "../../model/service-token.ts";
import { messageOf, shorten } from "../../model/text.ts";
import type { Tool } from "../../policy/catalog.ts";
import type { Policy } from "../../policy/policy.ts";
import { readRequest } from "../requests.ts";
import { OAuthError } from "./oauth-error.ts";

export const RULE_TYPE = "remit_rule";

const rules = z
  .array(
    allowSchema.valueType
      .pick({ args: true, free: true })
      .extend({ type: z.literal(RULE_TYPE), tool: z.string() }),
  )
  .min(1);

export interface Narrowing {
  /** Tools, separated by spaces. */
  scope?: string;
  /** RFC 9396's `authorization_details`, as JSON. */
  details?: string;
}

export function detailsFor(
  policy: Policy,
  grant: Grant,
  inputs: Inputs,
  usable: Permit[],
  server: string,
  { scope, details }: Narrowing,
): ToolDetail[] {
  const toolOf = ({ tool }: Permit): Tool | undefined => policy.catalog.tools.get(tool);
  let permits = usable.filter(
    (permit) => serverOf(permit.tool) === server && toolOf(permit)?.kind === "tool",
  );
  if (permits.length === 0) throw new OAuthError("invalid_target", "The grant has no tool at this audience.");
  if (scope !== undefined) {
    const asked = scope.split(" ");
    const beyond = asked.find((tool) => !permits.some((permit) => permit.tool === tool));
    if (beyond !== undefined)
      throw new OAuthError(
        "invalid_scope",
        `${shorten(beyond, 128)} is not among the grant's tools at this audience.`,
      );
    permits = permits.filter(({ tool }) => asked.includes(tool));
  }
  if (details !== undefined) {
    try {
      const asked = readRequest(rules, parseJson(details, policy.limits.json_depth));
      const allow = Object.fromEntries(asked.map(({ tool, args, free }) => [tool, { args, free }]));
      if (Object.keys(allow).length < asked.length)
        throw new RequestError("invalid_request", "A tool has two rules.");
      permits = [...policy.narrow(scopeOf(permits), allow, inputs, grant).values()];
    } catch (error) {
      if (![RequestError, SyntaxError, JsonDepthError].some((kind) => error instanceof kind)) throw error;
      throw new OAuthError("invalid_authorization_details", shorten(messageOf(error), 500));
    }
  }
  return permits.map((permit) => ({
    type: "remit_tool",
    ...permit,
    broker_only: isPlainRead(policy, grant.agent, toolOf(permit) as Tool) ? undefined : true,
  }));
}

/** Whether a permit says all there is to check about the tool's calls. */
function isPlainRead({ flows, config: { spec } }: Policy, agent: string, tool: Tool): boolean {
  const bounds = [
    tool.spend,
    tool.spec.recipients,
    tool.spec.urls,
    [...tool.paths],
    ...Object.values(spec.policies),
  ];
  const isScreened = tool.spec.open_world || spec.agents[agent]?.screen.tools !== undefined;
  const flow = flows.get(tool.id);
  const isLabelled = flow && (flow.brings.length > 0 || flow.accepts.length < allLabels(spec).size);
  const isJudged = tool.needsPreview || tool.hasObjects || isLabelled || isScreened;
  return tool.effect === "read" && !isJudged && bounds.every(({ length }) => length === 0);
}
