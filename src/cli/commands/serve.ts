import { setFlagsFromString } from "node:v8";
import { listen } from "../../api/server.ts";
import { Deployment } from "../../deployment/deployment.ts";
import { type CommonOptions, print } from "../output.ts";
import { stopSignal } from "../signals.ts";

interface ServeOptions extends CommonOptions {
  port: number;
  host: string;
  allowHost?: string[];
}

/** A server that takes longer is compared with its pins when it does answer, before any call reaches it. */
const SURVEY_MS = 5000;

export async function serve(options: ServeOptions): Promise<void> {
  // After a burst, V8 guesses that a call's objects are long-lived, and the guess then makes itself true.
  setFlagsFromString("--no-allocation-site-pretenuring");
  const deployment = await Deployment.open(options);
  try {
    const stopped = stopSignal();
    await deployment.surveyServers(SURVEY_MS);
    const { url, close } = await listen(deployment, { ...options, allowedHosts: options.allowHost ?? [] });
    await print(options, { url }, `Remit is listening on ${url}. The MCP endpoint is ${url}/mcp.`);
    await stopped;
    await close();
  } finally {
    await deployment.close();
  }
}
