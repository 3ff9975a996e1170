// Servers that use more of MCP than tools.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { eventually } from "./expectations.ts";
import { NodeProcess } from "./resources.ts";
import { fixturePath, Upstream } from "./upstream.ts";

export const EVERYTHING = createRequire(import.meta.url).resolve(
  "@modelcontextprotocol/server-everything/dist/index.js",
);

/** The real @modelcontextprotocol/server-everything. */
export class EverythingServer extends Upstream {
  readonly args = JSON.stringify([fixturePath("recorder.mjs"), this.logFile, EVERYTHING]);
}

/** test/fixtures/sdk-server.mjs. `old` speaks the revisions with a handshake, and `new` 2026-07-28. */
export class SdkServer extends Upstream {
  readonly args: string;

  constructor(speaks: "old" | "new" | "dual") {
    super();
    this.args = JSON.stringify([fixturePath("sdk-server.mjs"), this.logFile, speaks]);
  }

  /** Serves Streamable HTTP on a free loopback port, and returns its URL. */
  listen() {
    return new NodeProcess([...JSON.parse(this.args), "--http"]).firstLine();
  }
}

/** The arguments of a puppet's tool `play`, in the order in which it acts on them. */
export interface Play {
  /** A file to wait for. */
  after?: string;
  notify?: { method: string; params: object }[];
  /** The questions of an input_required result, unless the call brings answers. */
  needs?: object;
  /** The state of a task, whose result is `result`. */
  task?: object;
  result?: object;
  /** A request to the client. Its response is the call's structured content. */
  ask?: { method: string; params?: object };
}

/** test/fixtures/puppet.mjs. */
export class Puppet extends Upstream {
  readonly args: string;

  constructor(speaks: "old" | "new") {
    super();
    this.args = JSON.stringify([fixturePath("puppet.mjs"), this.logFile, speaks]);
  }

  /** Holds a call, given `after` as its argument, until `open`. */
  gate() {
    const after = join(this.folder, randomUUID());
    return {
      after,
      reached: () => eventually(() => this.calls().some((call) => call.arguments.after === after)).toBe(true),
      open: () => writeFileSync(after, ""),
    };
  }
}

/** The requests of one method that reached a server during this test. */
export function received(upstream: Upstream, method: string) {
  return upstream.messages().filter((message) => message.method === method);
}
