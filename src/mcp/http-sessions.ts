import { LRUCache } from "lru-cache";
import type { Capability } from "../gateway/capability.ts";
import type { Evidence } from "../gateway/evidence.ts";
import { newId } from "../model/ids.ts";
import { ASKS } from "../model/protocol.ts";
import { Session } from "./session.ts";

/**
 * A session's id names its client's capabilities, and is sealed to its run. So any process can take the session up,
 * also after a restart, and forgetting one costs only its log level and subscriptions.
 */
export class HttpSessions {
  readonly #named: LRUCache<string, Session>;
  readonly #ended: LRUCache<string, true>;
  /** For callers that send no session id. */
  readonly #unnamed = new WeakMap<Capability, Session>();

  constructor(
    private readonly evidence: Evidence,
    most: number,
  ) {
    this.#named = new LRUCache({ max: most, dispose: (session) => session.close() });
    this.#ended = new LRUCache({ max: most });
  }

  /** Gives an initialized session its id. */
  name(session: Session): string {
    const features = Object.values(ASKS).filter((name) => session.capabilities[name] !== undefined);
    const id = this.#seal([newId("ses"), ...features].join("-"), session.capability);
    this.#named.set(id, session);
    return id;
  }

  /** Undefined for an id that was not issued to this run, or was ended. */
  find(id: string | undefined, capability: Capability): Session | undefined {
    const session =
      id === undefined ? this.#unnamedFor(capability) : (this.#named.get(id) ?? this.#revive(id, capability));
    if (!session || session.capability === capability) return session;
    if (holderOf(session.capability) !== holderOf(capability)) return undefined;
    if (capability.grant.issuedAt >= session.capability.grant.issuedAt) session.capability = capability;
    return session;
  }

  end(id: string): void {
    this.#named.delete(id);
    this.#ended.set(id, true);
  }

  #unnamedFor(capability: Capability): Session {
    let session = this.#unnamed.get(capability);
    if (!session) {
      session = new Session(capability);
      this.#unnamed.set(capability, session);
    }
    return session;
  }

  #revive(id: string, capability: Capability): Session | undefined {
    const [content = ""] = id.split(".");
    if (id !== this.#seal(content, capability) || this.#ended.has(id)) return undefined;
    const session = new Session(capability);
    session.capabilities = Object.fromEntries(
      content
        .split("-")
        .slice(1)
        .map((name) => [name, {}]),
    );
    this.#named.set(id, session);
    return session;
  }

  #seal(content: string, capability: Capability): string {
    return `${content}.${this.evidence.hash(`session ${holderOf(capability)} ${content}`).slice(0, 22)}`;
  }
}

/** A run through all its steps, or one sub-agent. */
function holderOf({ grant }: Capability): string {
  return grant.delegation ? grant.id : grant.run;
}
