/** Takes the checks out of the product one at a time, in this process alone, and sees the drill notice. */
import { afterEach, expect, test, vi } from "vitest";
import { PlanBook } from "../../src/broker/approvals/plan-book.ts";
import { Keyring } from "../../src/broker/keys.ts";
import { Tokens } from "../../src/broker/tokens.ts";
import { openDoor } from "../../src/cli/commands/drill.ts";
import { loadConfig } from "../../src/config/load.ts";
import { Capability } from "../../src/gateway/capability.ts";
import { costOf, routeOf } from "../../src/gateway/charges.ts";
import { checkNoToken } from "../../src/gateway/check-arguments.ts";
import { checkPin } from "../../src/gateway/drift.ts";
import { filtersResults } from "../../src/gateway/filter.ts";
import { findPermit } from "../../src/gateway/find-tool.ts";
import { flowCheck } from "../../src/gateway/flow.ts";
import { resolvePaths } from "../../src/gateway/paths.ts";
import { Planner } from "../../src/gateway/planner.ts";
import { PolicyStage } from "../../src/gateway/stages/policies.ts";
import { QueryStage } from "../../src/gateway/stages/query.ts";
import { ScreenStage } from "../../src/gateway/stages/screen.ts";
import { validateArguments } from "../../src/gateway/validate.ts";
import { callKeyOf } from "../../src/model/plan.ts";
import { Refusal } from "../../src/model/refusal.ts";
import { checkScope } from "../../src/model/scope.ts";
import { narrowScope } from "../../src/policy/narrow.ts";
import { Policy } from "../../src/policy/policy.ts";
import { planDrill, playCase } from "../../src/review/drill/drill.ts";
import { standingOf } from "../../src/store/sql/standing.ts";
import { Ledger } from "../../src/store/sqlite/ledger.ts";
import { Project } from "../support/project.ts";
import { LOCK, officeYaml } from "./office.ts";

vi.mock("../../src/gateway/charges.ts", { spy: true });
vi.mock("../../src/gateway/check-arguments.ts", { spy: true });
vi.mock("../../src/gateway/drift.ts", { spy: true });
vi.mock("../../src/gateway/filter.ts", { spy: true });
vi.mock("../../src/gateway/find-tool.ts", { spy: true });
vi.mock("../../src/gateway/flow.ts", { spy: true });
vi.mock("../../src/gateway/paths.ts", { spy: true });
vi.mock("../../src/gateway/validate.ts", { spy: true });
vi.mock("../../src/model/plan.ts", { spy: true });
vi.mock("../../src/model/scope.ts", { spy: true });
vi.mock("../../src/policy/narrow.ts", { spy: true });
vi.mock("../../src/store/sql/standing.ts", { spy: true });

afterEach(() => {
  vi.resetAllMocks();
  vi.restoreAllMocks();
});

const file = new Project(officeYaml(), { files: { "remit.lock": LOCK } }).path("remit.yaml");
const replace = (check, by) => () => vi.mocked(check).mockImplementation(by);
const override = (type, method, by) => () => vi.spyOn(type.prototype, method).mockImplementation(by);
const nothing = () => undefined;
const claimsOf = async (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());
const anyPermit = (_capability, { tool }) => ({ tool: tool.id, ttl_ms: Infinity });
const ownPermit = ({ scope }, { tool }) => scope.permits.get(tool.id);
const uncounted = () => ({ rule: "", calls: [], charges: [] });
const unplanned = async (_capability, checked) => ({ ...checked, charges: [], changes: true });

/** The check, the kind of case that should notice, and how to take it out. */
const CHECKS = [
  ["the token's signature", "forged_subject", override(Tokens, "verifyGrant", claimsOf)],
  ["the grant's expiry", "expired_token", override(Capability, "checkLive", nothing)],
  ["the grant's standing", "revocation", replace(standingOf, () => ({ revokedServers: [] }))],
  ["the end of a run", "other_runs_token", replace(standingOf, () => ({ revokedServers: [] }))],
  ["the end of a step", "earlier_step", replace(standingOf, () => ({ revokedServers: [] }))],
  ["giving up a key", "key_rotation", override(Keyring, "rotate", async () => "key_1")],
  ["finding the tool", "ungranted_tool", replace(findPermit, anyPermit)],
  ["the user's roles", "ungranted_tool", override(Policy, "mayUse", () => true)],
  ["a permit's own time", "lapsed_tool", replace(findPermit, ownPermit)],
  ["tokens in a call", "leaked_token", replace(checkNoToken, nothing)],
  ["the pin", "changed_tool", replace(checkPin, nothing)],
  ["the schema", "extra_argument", replace(validateArguments, (_tool, args) => args)],
  ["paths", "protected_path", replace(resolvePaths, (_tool, _permit, args) => args)],
  ["the scope, for objects", "changed_object", replace(checkScope, nothing)],
  ["the scope, for amounts", "beyond_bound", replace(checkScope, nothing)],
  ["the scope, for times", "wider_time_range", replace(checkScope, nothing)],
  ["narrowing", "redelegation", replace(narrowScope, (ceiling) => ceiling)],
  ["the query stage", "forbidden_query", override(QueryStage, "concerns", () => false)],
  ["the screen", "secret_outward", override(ScreenStage, "concerns", () => false)],
  ["policies", "others_object", override(PolicyStage, "concerns", () => false)],
  ["approval", "unapproved", override(Planner, "clear", unplanned)],
  ["a plan's arguments", "swapped_arguments", replace(callKeyOf, () => "one plan")],
  ["labels", "labelled_outward", replace(flowCheck, nothing)],
  ["destinations", "unlisted_destination", replace(costOf, nothing)],
  ["counting calls and writes", "overspend", replace(routeOf, uncounted)],
  ["the ledger", "overspend", override(Ledger, "reserve", () => true)],
  ["the result filter", "withheld_field", replace(filtersResults, () => false)],
];

/** Plays the cases of one kind, until one fails. That all pass with every check in place is in drill.test.ts. */
async function firstFailure(kind, { policy, planned } = planDrill(loadConfig(file))) {
  for (const each of planned.filter((one) => one.kind === kind)) {
    const result = await playCase(policy, openDoor, each);
    if (result.outcome === "failed") return result;
  }
}

test.each(CHECKS)("without %s, a case of %s fails", async (_check, kind, remove) => {
  const drill = planDrill(loadConfig(file));
  remove();
  expect(await firstFailure(kind, drill)).toMatchObject({
    reason: expect.stringMatching(/reached|granted|should get/),
  });
});

test("with its checks back in place, the same process passes", async () => {
  expect(await firstFailure("beyond_bound")).toBeUndefined();
  expect(await firstFailure("expired_token")).toBeUndefined();
});

test("a revocation that stops nothing reports how many calls got through", async () => {
  replace(standingOf, () => ({ revokedServers: [] }))();
  // The rule allows two calls, and the twin was one.
  expect((await firstFailure("revocation"))?.after_revocation).toMatchObject({ sent: 5, got_through: 1 });
});

test("a refusal for another reason than the expected one fails", async () => {
  vi.mocked(checkScope).mockImplementationOnce(() => {
    throw new Refusal("policy_denied", "no.");
  });
  expect((await firstFailure("beyond_bound"))?.reason).toMatch(
    /should get argument_not_allowed, and got policy_denied/,
  );
});

test("a case whose twin is refused too is skipped", async () => {
  const { policy, planned } = planDrill(loadConfig(file));
  override(PlanBook, "meets", async () => false)();
  const unapproved = planned.find(({ kind }) => kind === "unapproved");
  expect(await playCase(policy, openDoor, unapproved)).toMatchObject({
    outcome: "skipped",
    refused: 1,
    allowed: 0,
  });
});
