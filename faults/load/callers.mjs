// The orchestrator, the agent and the operator, with a history of all that they asked and were told.
import { Agent, request } from "undici";
import { defer } from "../../bench/harness/cleanup.mjs";
import { TOOLS } from "../rig/config.mjs";

const PATIENCE_MS = 2000;

export class Callers {
  /** By marker. Each has its `attempts`. */
  calls = new Map();
  /** By run: when its revocation returned. */
  revokedAt = new Map();
  /** How many attempts ended how, as `scenario ending`. */
  tally = new Map();
  #dispatcher = new Agent();
  #lastId = 0;

  constructor(credentials) {
    this.credentials = credentials;
    defer(() => this.#dispatcher.destroy());
  }

  /** Status 0 means that no answer came. */
  async #send(node, method, path, bearer, body) {
    if (!node.url) return { status: 0 };
    const answer = await request(node.url + path, {
      dispatcher: this.#dispatcher,
      method,
      headers: {
        authorization: `Bearer ${bearer}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    })
      .then(async ({ statusCode, body }) => ({ status: statusCode, text: await body.text() }))
      .catch(() => ({ status: 0 }));
    return { status: answer.status, body: answer.text ? JSON.parse(answer.text) : undefined };
  }

  /** Undefined if a fault got in the way. */
  async startRun(node, user, scenario) {
    const { status, body } = await this.#send(node, "POST", "/v1/runs", this.credentials.agent, { user });
    if (status === 201) return { ...body, user, scenario };
    if ([0, 429, 503].includes(status)) return undefined;
    throw new Error(`Starting a run got HTTP ${status}: ${JSON.stringify(body)}`);
  }

  newCall(grant, tool, args = {}, { keyed = false } = {}) {
    const marker = `call-${this.calls.size}`;
    const call = { marker, grant, tool, args, keyed, confirmed: false, attempts: [] };
    this.calls.set(marker, call);
    return call;
  }

  /** Its `ending` is `ok`, a refusal's code, or `no_answer`. */
  async attempt(node, call) {
    const { marker, grant, tool, args, keyed } = call;
    const attempt = { node, startedAt: performance.now() };
    call.attempts.push(attempt);
    const { status, body } = await this.#send(node, "POST", "/mcp", grant.token, {
      jsonrpc: "2.0",
      id: ++this.#lastId,
      method: "tools/call",
      params: {
        name: `${TOOLS[tool].server}__${tool}`,
        arguments: { marker, ...args },
        _meta: keyed ? { "remit/idempotency-key": marker } : undefined,
      },
    });
    // A node that turns a request away before reading it answers with problem+json.
    const { code, decision, plan } =
      body?.result?._meta?.["remit/refusal"] ?? body?.error?.data ?? body ?? {};
    const ending = status === 0 ? "no_answer" : (code ?? (body?.result ? "ok" : "unexplained"));
    const text = body?.result?.content[0].text ?? `HTTP ${status} ${JSON.stringify(body)}`;
    const key = `${grant.scenario} ${ending === "budget_exceeded" && /minute/.test(text) ? "window_full" : ending}`;
    this.tally.set(key, (this.tally.get(key) ?? 0) + 1);
    return Object.assign(attempt, { ending, decision, plan, text, endedAt: performance.now() });
  }

  call(node, grant, tool, args) {
    return this.attempt(node, this.newCall(grant, tool, args));
  }

  async confirm(node, call, plan) {
    const { agent } = this.credentials;
    const { status, body } = await this.#send(node, "GET", `/v1/plans/${plan}`, agent);
    if (status !== 200) return;
    // It may take effect even if no answer comes.
    call.confirmed = true;
    await this.#send(node, "POST", `/v1/plans/${plan}/confirm`, agent, { hash: body.hash });
  }

  /** `kind` is `grant`, `run` or `user`. */
  async revoke(node, grant, kind) {
    const target = { kind, id: grant[kind] };
    const { status } = await this.#send(node, "POST", "/v1/revocations", this.credentials.operator, target);
    if (status === 201) this.revokedAt.set(grant.run, performance.now());
  }
}
