/** Sends one request, to a listed host at an allowed address, and reads a bounded answer. */
import { isIP, type LookupFunction } from "node:net";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate } from "node:zlib";
import { Agent, buildConnector, type Dispatcher } from "undici";
import type { WebSettings } from "../../config/launch.ts";
import { endpointOf, matchesHost } from "../../model/hosts.ts";
import { own } from "../../model/json.ts";
import { Refusal } from "../../model/refusal.ts";
import { listSome, messageOf, shorten } from "../../model/text.ts";
import type { Environment } from "../mcp/transport.ts";
import { UpstreamFailure } from "../upstream.ts";
import { AddressGuard, AddressRefusal } from "./addresses.ts";

const CONNECT_MS = 10_000;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const DECOMPRESSORS: Record<string, () => Transform> = {
  gzip: createGunzip,
  deflate: createInflate,
  br: createBrotliDecompress,
};

export interface WebRequest {
  method: string;
  url: URL;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string;
}

export interface WebResponse {
  status: number;
  contentType: string;
  /** Where a redirect points, as it was written. */
  location?: string;
  /** Absent if it is larger than the cap. */
  body?: Buffer;
}

export class WebClient {
  readonly #guard: AddressGuard;
  readonly #agent: Agent;

  constructor(
    private readonly settings: WebSettings,
    timeoutMs: number,
    private readonly environment: Environment,
  ) {
    this.#guard = new AddressGuard(settings, environment.resolver);
    // The socket gets the very addresses that were checked, so a second answer from DNS changes nothing.
    const lookup: LookupFunction = (host, _options, done) =>
      void this.#guard.resolve(host).then(
        (addresses) =>
          done(
            null,
            addresses.map((address) => ({ address, family: isIP(address) })),
          ),
        (error) => done(error, []),
      );
    const connect = buildConnector({
      lookup,
      autoSelectFamily: true,
      timeout: Math.min(timeoutMs, CONNECT_MS),
    });
    this.#agent = new Agent({
      // The call's own deadline bounds each request.
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (options, done) =>
        connect(options, (error, socket) => (error ? done(this.#unsent(error), null) : done(null, socket))),
    });
  }

  /** Throws a Refusal if nothing was sent, or an UpstreamFailure: the signal's reason, if that is the cause. */
  async send({ method, url, headers, body }: WebRequest, signal: AbortSignal): Promise<WebResponse> {
    this.#checkHost(url);
    try {
      const response = await this.#agent.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: { "user-agent": "remit", "accept-encoding": "gzip, br", ...headers },
        body,
        signal,
      });
      const { statusCode: status, headers: given } = response;
      const contentType = String(given["content-type"] ?? "");
      if (REDIRECTS.has(status) && typeof given.location === "string") {
        await response.body.dump();
        return { status, contentType, location: given.location };
      }
      const isEmpty =
        method === "HEAD" || status === 204 || status === 304 || given["content-length"] === "0";
      return { status, contentType, body: await this.#read(isEmpty ? response.body : decoded(response)) };
    } catch (error) {
      if (error instanceof Refusal || error instanceof UpstreamFailure) throw error;
      if (signal.aborted) throw signal.reason;
      throw new UpstreamFailure("unknown", "sent a broken answer, or none", this.#detailOf(error));
    }
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  #checkHost(url: URL): void {
    const { hosts } = this.settings;
    const endpoint = endpointOf(url.origin);
    if (!endpoint || !hosts.some((pattern) => matchesHost(pattern, endpoint)))
      throw new Refusal(
        "destination_not_allowed",
        this.environment.redactor.text(
          `${shorten(url.host, 100)} is not among this server's hosts: ${listSome(hosts)}.`,
        ),
      );
    this.#guard.checkLiteral(endpoint);
  }

  async #read(stream: Readable): Promise<Buffer | undefined> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of stream) {
      bytes += chunk.length;
      if (bytes > this.settings.responseBytes) return undefined;
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  #unsent(error: Error): Error {
    if (!(error instanceof AddressRefusal))
      return new UpstreamFailure("unsent", "cannot be reached", this.#detailOf(error));
    this.environment.log(`${error.message} To allow ${error.address}, list it in \`private_addresses\`.`);
    return error;
  }

  #detailOf(error: unknown): string {
    return this.environment.redactor.text(messageOf(error));
  }
}

function decoded({ headers, body }: Dispatcher.ResponseData): Readable {
  const encoding = String(headers["content-encoding"] ?? "identity").toLowerCase();
  if (encoding === "identity") return body;
  const decompressor = own(DECOMPRESSORS, encoding);
  // An error reaches whoever reads the stream.
  if (decompressor) return pipeline(body, decompressor(), () => {});
  void body.dump().catch(() => {});
  throw new UpstreamFailure("unknown", "answered in a content encoding that was not asked for");
}
