import { remitCase, startRemit } from "../contenders/remit.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { measure, repeat } from "../harness/load.mjs";
import { report, whole } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { echoTools } from "../servers/echo.mjs";

const GROWTH_STAGES = 10;
// A grant lasts five minutes; this leaves time for a round.
const REUSE_GRANTS_MS = 200_000;

/** Grows the journal with real calls, and returns the server's memory after each stage. */
async function growJournal(remit, { callers, records }) {
  const { prepare } = remitCase("growth", remit, "echo_read");
  const load = { callers, times: Math.ceil(records / GROWTH_STAGES) };
  const rssMiB = [];
  for (let stage = 0; stage < GROWTH_STAGES; stage++) {
    rssMiB.push((await measure(remit, await prepare(), load)).rssMiB);
  }
  return rssMiB;
}

/** A case whose calls go round all the grants and all the read tools. Each grant is used once untimed. */
function manyGrantsCase(remit, tools, { callers, grants }) {
  const names = tools.filter(({ effect }) => effect === "read").map(({ name }) => name);
  let calls = [];
  let staleAt = 0;
  let turn = 0;
  const callNext = () => calls[turn++ % calls.length]();

  async function addGrant() {
    const echo = await remit.connect();
    const tool = names[calls.length % names.length];
    calls.push(() => echo(tool));
  }
  async function prepare() {
    if (Date.now() >= staleAt) {
      staleAt = Date.now() + REUSE_GRANTS_MS;
      calls = [];
      await repeat(addGrant, { callers, times: grants });
      await repeat(callNext, { callers, times: grants });
    }
    return callNext;
  }
  return { name: "large", server: remit, prepare };
}

export async function run(options) {
  const tools = echoTools(options.tools);
  const small = await startRemit(stdioEcho(), options);
  const large = await startRemit(stdioEcho(tools.length), options, tools);
  const rssMiB = await growJournal(large, options);
  const cases = [remitCase("small", small, "echo_read"), manyGrantsCase(large, tools, options)];
  report({
    title: `Scale: ${whole(tools.length)} tools, ${whole(options.grants)} live grants, ${whole(options.records)} calls in the journal`,
    results: await compare(cases, options),
    figures: ["perSecond", "cpuMicros", "rssMiB"],
    targets: [{ figure: "perSecond", of: "large", to: "small", atLeast: 0.8 }],
  });
  console.log(`  RSS MiB as the journal grew (target: flat): ${rssMiB.map(whole).join(" ")}`);
}
