import { LRUCache } from "lru-cache";
import type { Launch, TokenSettings } from "../../config/launch.ts";
import { now } from "../../store/clock.ts";
import { BackOff } from "../mcp/back-off.ts";
import type { Environment } from "../mcp/transport.ts";
import { Login } from "../oauth/login.ts";
import { type LoginName, loginKey } from "../oauth/login-name.ts";
import { type Holder, UpstreamFailure } from "../upstream.ts";
import { type Bearer, maskToken } from "./bearer.ts";
import { type Issue, IssuedToken } from "./issued-token.ts";

const MOST_REMEMBERED = 10_000;

/** Whom a server takes a session for. Failures count apart, so that one user's never hold up another. */
export interface Identity {
  /** Absent where the credential is static. */
  bearer?: Bearer;
  backOff: BackOff;
}

/** Chooses the identity in which each holder calls one server. */
export class Identities {
  /** Whether it depends on who calls. */
  readonly arePersonal: boolean;
  readonly #known: LRUCache<string, Identity>;

  constructor(
    private readonly launch: Launch,
    private readonly environment: Environment,
  ) {
    const { target } = launch;
    this.arePersonal = target.kind === "url" && Boolean(target.oauth?.perUser || target.token?.exchanges);
    this.#known = new LRUCache({ max: this.arePersonal ? MOST_REMEMBERED : 1 });
  }

  of(holder: Holder | undefined): Identity {
    const { server, target } = this.launch;
    const { vault, redactor } = this.environment;
    if (this.arePersonal && !holder)
      throw new UpstreamFailure("unsent", "is asked only in a user's name: add `--user USER`");
    if (target.kind !== "url") return this.#remember("");
    const { token, oauth, url } = target;
    if (token?.exchanges && holder)
      return this.#remember(
        holder.run,
        () => new IssuedToken(() => this.#exchange(token, holder.run), redactor),
      );
    if (token) {
      const request = async (): Promise<Issue> => (await import("./token-endpoint.ts")).clientToken(token);
      return this.#remember("", () => new IssuedToken(request, redactor));
    }
    if (!oauth || !vault) return this.#remember("");
    const person = oauth.perUser ? holder : undefined;
    const name: LoginName = { server, side: oauth.side, user: person?.user, tenant: person?.tenant };
    return this.#remember(loginKey(name), () => new Login(name, url, oauth.required, vault, redactor));
  }

  #remember(key: string, makeBearer?: () => Bearer): Identity {
    const identity = this.#known.get(key) ?? { bearer: makeBearer?.(), backOff: new BackOff() };
    this.#known.set(key, identity);
    return identity;
  }

  async #exchange(settings: TokenSettings, run: string): Promise<Issue> {
    const userToken = await this.environment.userTokenOf?.(run);
    if (!userToken)
      throw new UpstreamFailure(
        "unsent",
        "needs the user's own token, and this run has none that is still valid",
      );
    maskToken(this.environment.redactor, userToken, now());
    return (await import("./token-endpoint.ts")).exchangedToken(settings, userToken);
  }
}
