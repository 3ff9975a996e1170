/** `propose_change`: a statement goes to the change system's webhook, and never to the database. */
import type { WebhookTarget } from "../../config/notice-targets.ts";
import { newId } from "../../model/ids.ts";
import { asObject, type JsonObject, stringifyJson } from "../../model/json.ts";
import { SQL_TOOLS } from "../../model/sql-tools.ts";
import { rfc3339 } from "../../model/time.ts";
import { postJson } from "../../notices/webhook.ts";
import { now } from "../../store/clock.ts";
import type { Reply } from "../caller.ts";
import { type Channel, type Holder, type Upstream, UpstreamFailure } from "../upstream.ts";

const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

export class ChangeSystem implements Upstream {
  readonly lastSeen = SQL_TOOLS;

  constructor(
    private readonly server: string,
    private readonly target: WebhookTarget,
    private readonly timeoutMs: number,
  ) {}

  held(holder?: Holder): Channel {
    return {
      definitions: SQL_TOOLS,
      stateless: false,
      request: (_method, params) => this.#propose(asObject(params.arguments), holder as Holder),
      release: () => {},
    };
  }

  async open(holder?: Holder): Promise<Channel> {
    return this.held(holder);
  }

  async #propose({ sql, reason }: JsonObject, { run, agent, user, tenant }: Holder): Promise<Reply> {
    const change = newId("chg");
    const data = { change, server: this.server, sql, reason, run, agent, user, tenant };
    const body = stringifyJson({ type: "change.proposed", timestamp: rfc3339(now()), data });
    const signal = AbortSignal.timeout(this.timeoutMs);
    const reply = await postJson(this.target, change, body, { signal }).catch(({ code }) => {
      throw NEVER_CONNECTED.includes(code)
        ? new UpstreamFailure("unsent", "has a change system that cannot be reached")
        : new UpstreamFailure("unknown", "got no answer from its change system");
    });
    await reply.body.dump().catch(() => {});
    if (reply.statusCode >= 300) {
      throw new UpstreamFailure(
        reply.statusCode < 500 ? "rejected" : "unknown",
        `got HTTP status ${reply.statusCode} from its change system`,
      );
    }
    const text = `Proposed as ${change}. The statement has not run: the change system decides on it.`;
    return { result: { content: [{ type: "text", text }], structuredContent: { change } } };
  }
}
