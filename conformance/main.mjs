/** Runs the MCP conformance suite directly, through Remit, and through Remit under a narrow grant. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  CONTROL,
  controlProblems,
  directProblems,
  passed,
  REVISIONS,
  relayProblems,
} from "./expectations.mjs";
import { startFixture } from "./fixture/server.mjs";
import { addBearer } from "./loopback.mjs";
import { withRemit } from "./remit.mjs";
import { runSuite, suiteNode } from "./suite.mjs";

const node = suiteNode();
const results = await mkdtemp(join(tmpdir(), "remit-conformance-"));

/** One run against a new fixture: through Remit if there is an `allow`, else directly. */
async function run(revision, name, allow) {
  const folder = join(results, revision, name);
  const fixture = await startFixture();
  const test = async ({ url, token }) =>
    runSuite({ node, revision, url: await addBearer(url, token), folder: join(folder, "checks") });
  const checks = allow
    ? await withRemit({ fixture, allow, folder }, test)
    : await test({ url: fixture.url, token: "unused" });
  return { name, revision, checks, seen: fixture.seen };
}

function report(outcome, problems) {
  const { revision, name, checks } = outcome;
  const tally = `${passed(outcome).length} of ${checks.length} checks pass`;
  console.log(`${problems.length > 0 ? "FAIL" : "ok  "} ${revision} ${name.padEnd(7)} ${tally}`);
  for (const problem of problems) console.log(`       ${problem}`);
  if (problems.length > 0) process.exitCode = 1;
}

// One run at a time: some checks wait only half a second for an answer.
for (const [revision, expected] of Object.entries(REVISIONS)) {
  const direct = await run(revision, "direct");
  report(direct, directProblems(direct, expected));
  const relayed = await run(revision, "remit", ["*"]);
  report(relayed, relayProblems(relayed, direct));
  const control = await run(revision, "control", CONTROL.allow);
  report(control, controlProblems(control, expected));
}

if (process.exitCode) console.log(`The suite's results and Remit's journals are in ${results}`);
else await rm(results, { recursive: true });
// The fixtures still hold streams and tasks that the suite left open.
process.exit();
