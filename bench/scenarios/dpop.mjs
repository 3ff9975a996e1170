import { createProver } from "../../dist/sdk/prover.js";
import { remitCase, startRemit } from "../contenders/remit.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { httpClient } from "../harness/http.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";
import { openSession } from "../harness/session.mjs";

/** Calls per second include the caller's signing. The CPU time is Remit's alone. */
export async function run(options) {
  const remit = await startRemit(stdioEcho(), options);
  const prover = await createProver();
  const post = httpClient(remit.url);
  async function prepare() {
    const { token } = await remit.startRun({ dpop_jkt: prover.jkt });
    const proving = async (path, headers, body) =>
      post(path, { ...headers, dpop: await prover.prove("POST", remit.url + path, token) }, body);
    const echo = await openSession(proving, { authorization: `DPoP ${token}` });
    return () => echo("echo__echo_read");
  }
  const cases = [remitCase("bearer", remit, "echo_read"), { name: "DPoP, ES256", server: remit, prepare }];
  report({
    title: `DPoP: ${options.callers} callers, a new proof for each call`,
    results: await compare(cases, options),
    figures: ["perSecond", "p50", "cpuMicros"],
    targets: [],
  });
}
