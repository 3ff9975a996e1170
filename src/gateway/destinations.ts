import { addressesIn } from "../model/addresses.ts";
import { presentAt } from "../model/dotted.ts";
import { endpointOf } from "../model/hosts.ts";
import { canonicalJson, type JsonObject } from "../model/json.ts";
import type { Tool } from "../policy/catalog.ts";

/** Each address once, in lower case. What is no list of addresses, such as a channel, stands as it is written. */
export function recipientsOf(tool: Tool, args: JsonObject): string[] {
  const written = tool.spec.recipients.flatMap((name) => presentAt(args, name));
  return [
    ...new Set(
      written.flatMap((value) =>
        typeof value === "string"
          ? (addressesIn(value)?.map(({ address }) => address) ?? value)
          : canonicalJson(value),
      ),
    ),
  ];
}

/** Where a call's data ends up: its recipients and its URLs' hosts, or else its server. */
export function destinationsOf(tool: Tool, args: JsonObject): string[] {
  const hosts = tool.spec.urls
    .flatMap((name) => presentAt(args, name))
    .map((url) => endpointOf(String(url))?.host ?? canonicalJson(url));
  const named = [...new Set([...recipientsOf(tool, args), ...hosts])];
  return named.length > 0 ? named : [`the server ${tool.server}`];
}
