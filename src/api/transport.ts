/** Bearer tokens cross a network only under TLS: Remit's own, or that of a proxy which the operator names. */
import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { BlockList, isIP, isIPv6, type Socket } from "node:net";
import { ConfigError } from "../config/problems.ts";
import { messageOf } from "../model/text.ts";

export interface TransportOptions {
  host: string;
  /** Paths of PEM files. */
  tlsCert?: string;
  tlsKey?: string;
  /** Addresses or CIDR ranges. If there are any, nobody else is served. */
  trustedProxy?: string[];
}

export interface Transport {
  server: Server;
  scheme: "http" | "https";
  admits(socket: Socket): boolean;
}

/** Longer than load balancers keep an idle connection, so that they never write to a closed one. */
const SERVER_OPTIONS = { keepAliveTimeout: 65_000 };

export function openTransport({ host, tlsCert, tlsKey, trustedProxy = [] }: TransportOptions): Transport {
  const isTls = (tlsCert ?? tlsKey) !== undefined;
  const isLoopback = host === "localhost" || holds(rangesOf(["127.0.0.0/8", "::1"]), host);
  if (!isLoopback && !isTls && trustedProxy.length === 0) {
    throw new ConfigError({
      cause: `On "${host}", tokens would cross the network unencrypted.`,
      fix: "Add --tls-cert and --tls-key, or name the proxy that ends TLS with --trusted-proxy.",
    });
  }
  const proxies = trustedProxy.length > 0 ? rangesOf(trustedProxy) : undefined;
  return {
    server: isTls ? tlsServer(tlsCert, tlsKey) : createServer(SERVER_OPTIONS),
    scheme: isTls ? "https" : "http",
    admits: ({ remoteAddress = "" }) => !proxies || holds(proxies, remoteAddress),
  };
}

function tlsServer(cert: string | undefined, key: string | undefined): Server {
  const fix = "Name a PEM certificate chain with --tls-cert, and its private key with --tls-key.";
  if (!cert || !key) throw new ConfigError({ cause: "TLS needs both a certificate and a key.", fix });
  try {
    return createTlsServer({ ...SERVER_OPTIONS, cert: readFileSync(cert), key: readFileSync(key) });
  } catch (error) {
    throw new ConfigError({ cause: `TLS cannot be set up: ${messageOf(error)}.`, fix });
  }
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIPv6(address) ? "ipv6" : "ipv4";
}

function holds(ranges: BlockList, address: string): boolean {
  return isIP(address) !== 0 && ranges.check(address, familyOf(address));
}

function rangesOf(texts: string[]): BlockList {
  const ranges = new BlockList();
  for (const text of texts) {
    const [, address = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(text) ?? [];
    try {
      if (bits === undefined) ranges.addAddress(address, familyOf(address));
      else ranges.addSubnet(address, Number(bits), familyOf(address));
    } catch {
      throw new ConfigError({
        cause: `"${text}" is not an address or a range.`,
        fix: "Write --trusted-proxy as 10.0.0.7 or 10.0.0.0/24.",
      });
    }
  }
  return ranges;
}
