import { setFlagsFromString } from "node:v8";
import { type Drain, listen } from "../../api/server.ts";
import { openTransport, type TransportOptions } from "../../api/transport.ts";
import { Node } from "../../deployment/node.ts";
import { type CommonOptions, print } from "../output.ts";
import { stopSignal } from "../signals.ts";

interface ServeOptions extends CommonOptions, TransportOptions, Drain {
  port: number;
  allowHost?: string[];
}

export async function serve(options: ServeOptions): Promise<void> {
  // After a burst, V8 guesses that a call's objects are long-lived, and the guess then makes itself true.
  setFlagsFromString("--no-allocation-site-pretenuring");
  const transport = openTransport(options);
  const node = await Node.open(options);
  try {
    const stopped = stopSignal();
    await node.deployment.surveyServers();
    const { url, close } = await listen(node, transport, {
      ...options,
      allowedHosts: options.allowHost ?? [],
    });
    await print(options, { url }, `Remit is listening on ${url}. The MCP endpoint is ${url}/mcp.`);
    await stopped;
    await close(options);
  } finally {
    await node.close();
  }
}
