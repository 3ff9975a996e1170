import * as z from "zod";
import { attest, cancelPlan, findPlan, submitSignature } from "../../broker/approvals/decide.ts";
import { viewPlan } from "../../broker/approvals/view.ts";
import { confirmRequest, declineRequest, readRequest, signatureRequest } from "../../broker/requests.ts";
import { planReply } from "../replies.ts";
import { type Route, route } from "../route.ts";

const planQuery = z.strictObject({ run: z.string().optional() });

export const PLAN_ROUTES: Route[] = [
  route("GET /v1/plans", {
    name: "listPlans",
    summary: "List the open plans, oldest first",
    access: "approver",
    byTenant: true,
    query: planQuery,
    status: 200,
    reply: z.object({ plans: z.array(planReply) }),
    async handle({ deployment, tenant, query }) {
      const open = await deployment.site.state.store.plans.list({
        ...readRequest(planQuery, query),
        open: true,
      });
      const own = open.filter(({ content }) => tenant === undefined || content.tenant === tenant);
      return { plans: own.map((plan) => viewPlan(plan)) };
    },
  }),
  route("POST /v1/plans/:plan/signatures", {
    name: "submitSignature",
    summary: "Approve or reject a plan, with one's own signature",
    access: "approver",
    body: signatureRequest,
    status: 200,
    reply: planReply,
    handle: async ({ deployment, caller, path, body }) =>
      viewPlan(
        await submitSignature(
          deployment.plans,
          path.plan,
          readRequest(signatureRequest, body).signed,
          caller,
        ),
      ),
  }),
  route("GET /v1/plans/:plan", {
    name: "getPlan",
    summary: "Read a plan and its outcome",
    access: "plan",
    status: 200,
    reply: planReply,
    handle: async ({ deployment, caller, bearer, path }) =>
      viewPlan(await findPlan(deployment.plans, path.plan, bearer === "approver" ? undefined : caller)),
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
