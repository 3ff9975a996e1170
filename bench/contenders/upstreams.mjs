// What stands behind a contender, in the shape of a server in remit.yaml.
import { projectFile, startServer } from "../harness/processes.mjs";

export function stdioEcho(toolCount = 2) {
  return { command: process.execPath, args: [projectFile("bench/servers/echo-stdio.mjs"), `${toolCount}`] };
}

export async function httpEcho() {
  const { url } = await startServer([projectFile("bench/servers/echo-http.mjs")]);
  return { url };
}
