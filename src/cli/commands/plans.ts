import { currentKey, Signatory } from "../../broker/approvals/approver-keys.ts";
import { type Statement, signDecision } from "../../broker/approvals/artifact.ts";
import { checkSigner, findPlan, submitSignature } from "../../broker/approvals/decide.ts";
import { type PlanView, viewPlan } from "../../broker/approvals/view.ts";
import { MAX_REASON_LENGTH } from "../../broker/requests.ts";
import { impliedStanding, type StandingTerms } from "../../model/approval.ts";
import { describeCost, describePlan } from "../../model/describe-plan.ts";
import { plural } from "../../model/text.ts";
import { describeDuration } from "../../model/time.ts";
import { askPassphrase } from "../ask.ts";
import { type CommonOptions, print, printLines, usageError } from "../output.ts";
import { table } from "../table.ts";
import { withPlans } from "../with-state.ts";

interface SignOptions extends CommonOptions {
  as: string;
}

export function plans(
  options: CommonOptions & { run?: string; all?: boolean },
  id: string | undefined,
): Promise<void> {
  return withPlans(options, async (book) => {
    if (id !== undefined) {
      const view = viewPlan(await findPlan(book, id));
      return print(options, view, ...inFull(view));
    }
    const views = (await book.store.plans.list({ run: options.run, open: !options.all })).map((plan) =>
      viewPlan(plan),
    );
    const rows = views.map(({ plan, state, agent, user, tool, cost, needs }) => [
      plan,
      state,
      agent,
      user,
      tool,
      describeCost(cost),
      needs,
    ]);
    const lines = [
      ...table([["PLAN", "STATE", "AGENT", "USER", "TOOL", "COST", "NEEDS"], ...rows]),
      "See one in full with `remit plans PLAN`.",
    ];
    return print(options, { plans: views }, ...(rows.length > 0 ? lines : ["No plan is waiting."]));
  });
}

export function approve(
  options: SignOptions & { standing?: number; calls?: number; any?: string[] },
  id: string,
): Promise<void> {
  const { standing: ttl_ms, calls, any } = options;
  if (ttl_ms === undefined ? (calls ?? any) !== undefined : calls === undefined) {
    throw usageError(
      "A standing approval needs its time and its count.",
      "Give both --standing DURATION and --calls COUNT.",
    );
  }
  return sign(options, id, {
    verdict: "approve",
    standing: ttl_ms && calls ? { ttl_ms, calls, any: any ?? [] } : undefined,
  });
}

export function reject(options: SignOptions & { reason?: string }, id: string): Promise<void> {
  const { reason } = options;
  if (reason && reason.length > MAX_REASON_LENGTH)
    throw usageError("The reason is too long.", `Keep it to ${MAX_REASON_LENGTH} characters.`);
  return sign(options, id, { verdict: "reject", reason });
}

function sign(options: SignOptions, id: string, given: Statement): Promise<void> {
  return withPlans(options, async (book) => {
    const plan = await findPlan(book, id);
    const implied = given.verdict === "approve" ? impliedStanding(plan.rules) : undefined;
    const statement = { ...given, standing: given.standing ?? implied };
    await checkSigner(book, plan, options.as, statement);
    const key = await currentKey(book.store.approvers, options.as);
    const shown = [
      ...inFull(viewPlan(plan)),
      ...(statement.standing ? [describeStanding(statement.standing)] : []),
    ];
    // Nobody types a passphrase for a plan that they have not seen, with --json either.
    if (!options.json) await printLines([...shown, ""]);
    else if (!process.env.REMIT_PASSPHRASE) await printLines(shown, process.stderr);

    const signatory = await Signatory.unlock(
      key,
      await askPassphrase("REMIT_PASSPHRASE", `To ${statement.verdict} it, the passphrase of ${options.as}:`),
    );
    const view = viewPlan(
      await submitSignature(book, id, await signDecision(signatory, plan.hash, statement)),
    );
    const waits = view.state === "pending" || view.state === "previewed";
    await print(
      options,
      view,
      waits ? `Signed. The plan still waits: it needs ${view.needs}.` : `Signed. The plan is ${view.state}.`,
      ...(statement.standing && !waits && !view.standing_grant
        ? ["There is no standing approval: the approvers did not all sign the same terms."]
        : []),
    );
  });
}

function describeStanding({ ttl_ms, calls, any }: StandingTerms): string {
  const args = any.includes("*")
    ? "any arguments"
    : `the same arguments${any.length > 0 ? `, but any ${any.join(", ")}` : ""}`;
  return `Standing: also ${plural(calls, "further call")} in this run, for ${describeDuration(ttl_ms)}, with ${args}.`;
}

function inFull(view: PlanView): string[] {
  return [
    `Plan ${view.plan} is ${view.state}${view.outcome ? ` (${view.outcome})` : ""}. It needs ${view.needs}, before ${view.expires_at}.`,
    ...(view.repeats
      ? [`Take care: the same call was already sent in this run, under plan ${view.repeats}.`]
      : []),
    ...describePlan(view),
    `Run ${view.run}, step ${view.step}. Hash ${view.hash}.`,
    ...view.decisions.map(
      ({ kind, verdict, by, time, reason }) =>
        `${time}  ${verdict} (${kind}) by ${by}${reason ? `: ${reason}` : ""}`,
    ),
  ];
}
