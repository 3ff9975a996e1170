import { attest, cancelPlan, findPlan } from "../../broker/approvals/decide.ts";
import { viewPlan } from "../../broker/approvals/view.ts";
import { confirmRequest, declineRequest, readRequest } from "../../broker/requests.ts";
import { planReply } from "../replies.ts";
import { type Route, route } from "../route.ts";

export const PLAN_ROUTES: Route[] = [
  route("GET /v1/plans/:plan", {
    name: "getPlan",
    summary: "Read a plan and its outcome",
    access: "agent",
    status: 200,
    reply: planReply,
    handle: async ({ deployment, caller, path }) =>
      viewPlan(await findPlan(deployment.plans, path.plan, caller)),
  }),
  route("POST /v1/plans/:plan/confirm", {
    name: "confirmPlan",
    summary: "Attest that the user agreed to the plan with this hash",
    access: "agent",
    body: confirmRequest,
    status: 200,
    reply: planReply,
    async handle({ deployment: { plans }, caller, path, body }) {
      const { hash } = readRequest(confirmRequest, body);
      return viewPlan(
        await attest(plans, path.plan, caller, `agent:${caller}`, { verdict: "approve" }, hash),
      );
    },
  }),
  route("POST /v1/plans/:plan/decline", {
    name: "declinePlan",
    summary: "Attest that the user said no",
    access: "agent",
    body: declineRequest,
    status: 200,
    reply: planReply,
    async handle({ deployment: { plans }, caller, path, body }) {
      const statement = { verdict: "reject", ...readRequest(declineRequest, body) } as const;
      return viewPlan(await attest(plans, path.plan, caller, `agent:${caller}`, statement));
    },
  }),
  route("DELETE /v1/plans/:plan", {
    name: "cancelPlan",
    summary: "Cancel a plan",
    access: "agent",
    status: 204,
    handle: ({ deployment, caller, path }) => cancelPlan(deployment.plans, path.plan, caller),
  }),
];
