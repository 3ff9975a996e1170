import { remitCase, startRemit } from "../contenders/remit.mjs";
import { STEPS } from "../contenders/remit-config.mjs";
import { stdioEcho } from "../contenders/upstreams.mjs";
import { report } from "../harness/report.mjs";
import { compare } from "../harness/rounds.mjs";

export function stepCase(remit) {
  async function alternateSteps() {
    const grant = await remit.startRun();
    let moves = 0;
    return () => remit.startStep(grant.run, STEPS[++moves % STEPS.length]);
  }
  return { name: "start a step", server: remit, prepare: alternateSteps };
}

export async function run(options) {
  const remit = await startRemit(stdioEcho(), options);
  const cases = [
    stepCase(remit),
    remitCase("read call", remit, "echo_read"),
    remitCase("write call", remit, "echo_write"),
  ];
  report({
    title: "Starting a step: one caller",
    results: await compare(cases, { ...options, callers: 1 }),
    figures: ["p50", "p99", "cpuMicros"],
    targets: [{ figure: "p50", of: "start a step", to: "read call", atMost: 5 }],
  });
}
