import { httpClient } from "../harness/http.mjs";
import { projectFile, startServer } from "../harness/processes.mjs";
import { openSession } from "../harness/session.mjs";
import { startMcpProxy } from "./mcp-proxy.mjs";
import { remitCase, startRemit } from "./remit.mjs";

const startRelay = (name, upstream) =>
  startServer([projectFile(`bench/servers/${name}.mjs`), JSON.stringify(upstream)]);

// The peers check and record nothing, so to them a read and a write are one case.
async function peerCases(name, server) {
  const echo = await openSession(httpClient(server.url));
  return [{ name, server, prepare: () => () => echo("echo_read") }];
}

const contenders = {
  async remit(upstream, options) {
    const remit = await startRemit(upstream, options);
    return [remitCase("remit read", remit, "echo_read"), remitCase("remit write", remit, "echo_write")];
  },
  "mcp-proxy": async (upstream) => peerCases("mcp-proxy", await startMcpProxy(upstream)),
  "sdk-relay": async (upstream) => peerCases("sdk-relay", await startRelay("sdk-relay", upstream)),
  "bare-relay": async (upstream) => peerCases("bare-relay", await startRelay("bare-relay", upstream)),
};

export const contenderNames = Object.keys(contenders);

/** Starts those of `names` that `--only` leaves in, each in front of `upstream`, and returns their cases. */
export async function startContenders(upstream, options, names = contenderNames) {
  const cases = [];
  for (const name of names.filter((each) => options.only.includes(each))) {
    cases.push(...(await contenders[name](upstream, options)));
  }
  return cases;
}
