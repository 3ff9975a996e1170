/** MCP over stdio, for one client in a hosted run. Nothing but JSON-RPC is written to the output. */

import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Deployment } from "../deployment/deployment.ts";
import type { HostedRun } from "../deployment/hosted-run.ts";
import type { Node } from "../deployment/node.ts";
import { type JsonObject, stringifyJson } from "../model/json.ts";
import { readLines } from "../upstreams/lines.ts";
import { answerInRun } from "./hosted-answer.ts";
import { HostedTools } from "./hosted-tools.ts";
import { errorFor, isRequest, type Message, readMessages, requestTooLarge } from "./messages.ts";
import { envelopeOf, take } from "./methods.ts";
import { idFromEdges } from "./oversized.ts";
import type { Answer, Door } from "./request.ts";
import { Exchange, type Outlet, Session } from "./session.ts";
import { translate } from "./translate.ts";
import { Watcher } from "./watcher.ts";

const RENEW_POLL_MS = 500;
/** With the time that servers get to stop, this stays under five seconds. */
const DRAIN_MS = 2500;

export class StdioDoor {
  #door: Door;
  readonly #session: Session;
  readonly #renewals: NodeJS.Timeout;
  #answering = 0;

  constructor(
    private readonly node: Node,
    private run: HostedRun,
    input: Readable,
    private readonly output: Writable,
  ) {
    const { deployment } = node;
    this.#session = new Session(run.capability);
    this.#door = this.#doorOn(deployment, new Watcher(deployment));
    this.#renewals = setInterval(() => void this.run.keepAlive(), RENEW_POLL_MS).unref();

    const { request_bytes } = deployment.policy.limits;
    readLines(
      input,
      request_bytes,
      (line) => void (line.trim() && this.#onLine(line)),
      () => {},
      (head, tail) =>
        this.#send({ id: idFromEdges(head, tail), error: requestTooLarge(request_bytes).error }),
    );
  }

  /** Keeps the client's session, under another version of the configuration. */
  follow(deployment: Deployment, run: HostedRun): void {
    this.run.onChange = undefined;
    this.run = run;
    this.#door = this.#doorOn(deployment, this.#door.watcher);
  }

  #doorOn(deployment: Deployment, watcher: Watcher): Door {
    const host = new HostedTools(deployment, this.run);
    watcher.follow(deployment, host);
    this.run.onChange = (capability) => {
      this.#session.capability = capability;
    };
    this.run.onChange(this.run.capability);
    return { deployment, watcher, host, isLocal: true };
  }

  /** Gives the calls in progress a moment to finish. */
  async close(): Promise<void> {
    clearInterval(this.#renewals);
    this.#door.watcher.close();
    for (const deadline = Date.now() + DRAIN_MS; this.#answering > 0 && Date.now() < deadline; )
      await sleep(10);
    this.#session.close();
  }

  readonly #send: Outlet = (message) => {
    this.#write({ jsonrpc: "2.0", ...message });
    return true;
  };

  /** While other calls are under way, the messages of one turn of the event loop share a system call. */
  #write(message: unknown): void {
    const { output } = this;
    if (this.#answering > 0 && !output.writableCorked) {
      output.cork();
      setImmediate(() => output.uncork());
    }
    output.write(`${stringifyJson(message)}\n`);
  }

  async #onLine(line: string): Promise<void> {
    try {
      const received = readMessages(line, this.#door.deployment.policy.limits.json_depth);
      const replies = (await Promise.all([received].flat().map((message) => this.#receive(message)))).filter(
        (reply) => reply !== undefined,
      );
      if (replies.length > 0) this.#write(Array.isArray(received) ? replies : replies[0]);
    } catch (error) {
      this.#send({ id: null, error: errorFor(error, this.#door.deployment.site.log) });
    }
  }

  async #receive(message: Message): Promise<JsonObject | undefined> {
    const session = this.#session;
    if (!isRequest(message)) {
      if (message.method === "notifications/initialized") this.#startNotifying();
      take(this.#door, session, message);
      return undefined;
    }
    const { id, method, params = {} } = message;
    const counts = Number(method !== "subscriptions/listen");
    this.#answering += counts;
    try {
      const exchange = new Exchange(session, this.#send, envelopeOf(params));
      session.begin(id, exchange.cancellation);
      const work = (): Promise<Answer> =>
        answerInRun(this.run, { door: this.#door, exchange, id, params }, method);
      const answered = await (counts ? this.node.serveCaughtUp(work) : work()).catch((error: unknown) =>
        this.#door.deployment.gateway.refusalFor(error),
      );
      exchange.outlet = undefined;
      return exchange.cancellation.cancelled
        ? undefined
        : { jsonrpc: "2.0", id, ...translate(answered, method, params, exchange.stateless) };
    } catch (error) {
      return { jsonrpc: "2.0", id, error: errorFor(error, this.#door.deployment.site.log) };
    } finally {
      session.finish(id);
      this.#answering -= counts;
    }
  }

  #startNotifying(): void {
    if (this.#session.outlet) return;
    this.#session.outlet = this.#send;
    this.#door.watcher.add({
      session: this.#session,
      host: this.#door.host,
      notify: (method) => this.#send({ method }),
      end: () => {},
    });
  }
}
