import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { projectFile, startNode } from "../harness/processes.mjs";

const HOST = "127.0.0.1";
const FASTEST_OPTIONS = ["--server", "stream", "--no-eventStore", "--no-modern"];

// mcp-proxy does not say which port it got, nor when it is listening.
async function freePort() {
  const server = createServer().listen(0, HOST);
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function untilListening(port) {
  for (let attempt = 0; attempt < 300; attempt++) {
    const socket = connect(port, HOST);
    try {
      return await once(socket, "connect");
    } catch {
      await sleep(100);
    } finally {
      socket.destroy();
    }
  }
  throw new Error("mcp-proxy did not start listening");
}

export async function startMcpProxy({ command, args }) {
  const port = await freePort();
  const { usage } = startNode([
    projectFile("node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs"),
    ...["--host", HOST, "--port", `${port}`, ...FASTEST_OPTIONS],
    ...["--", command, ...args],
  ]);
  await untilListening(port);
  return { url: `http://${HOST}:${port}`, usage };
}
