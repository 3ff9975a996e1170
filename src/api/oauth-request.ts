import type { IncomingMessage } from "node:http";
import { OAuthError } from "../broker/oauth/oauth-error.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { readBody } from "../mcp/http-body.ts";
import { Refusal } from "../model/refusal.ts";
import { RequestError } from "../model/request-error.ts";
import { shorten } from "../model/text.ts";
import { authenticateClient } from "./authenticate-client.ts";

/** A form is read before its sender is known. */
const MOST_FORM_BYTES = 256 * 1024;

/** A request to one of OAuth's endpoints. */
export class OAuthRequest {
  private constructor(
    readonly deployment: Deployment,
    readonly incoming: IncomingMessage,
    private readonly form: URLSearchParams,
  ) {}

  static async read(deployment: Deployment, incoming: IncomingMessage): Promise<OAuthRequest> {
    if (!incoming.headers["content-type"]?.toLowerCase().startsWith("application/x-www-form-urlencoded"))
      throw new OAuthError("invalid_request", "The body must be application/x-www-form-urlencoded.");
    const text = await readBody(incoming, MOST_FORM_BYTES);
    if (text === undefined)
      throw new OAuthError("invalid_request", `The form is larger than ${MOST_FORM_BYTES} bytes.`);
    return new OAuthRequest(deployment, incoming, new URLSearchParams(text));
  }

  /** RFC 6749 takes a parameter without a value for an absent one. */
  all(name: string): string[] {
    return this.form.getAll(name).filter(Boolean);
  }

  optional(name: string): string | undefined {
    const [value, ...more] = this.all(name);
    if (more.length > 0) throw new OAuthError("invalid_request", `${name} is given more than once.`);
    return value;
  }

  required(name: string): string {
    const value = this.optional(name);
    if (value === undefined) throw new OAuthError("invalid_request", `${name} is missing.`);
    return value;
  }

  /** The agent that the client has proved itself to be, if it tried to. */
  async client(): Promise<string | undefined> {
    const { authorization } = this.incoming.headers;
    try {
      return await authenticateClient(this.deployment, { authorization, form: this.form });
    } catch (error) {
      const isBad = error instanceof RequestError || (error instanceof Refusal && error.concernsToken);
      throw isBad ? new OAuthError("invalid_client", shorten(error.message, 500)) : error;
    }
  }
}
