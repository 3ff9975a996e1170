/** Which addresses a request may be sent to. */
import { lookup } from "node:dns/promises";
import { BlockList, isIP } from "node:net";
import type { WebSettings } from "../../config/launch.ts";
import { type Endpoint, matchesHost } from "../../model/hosts.ts";
import { Refusal } from "../../model/refusal.ts";
import { shorten } from "../../model/text.ts";

export type Resolver = (host: string) => Promise<string[]>;

/** From IANA's registries of special-purpose addresses, with multicast. */
const SPECIAL = rangesOf([
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.0.2.0/24",
  "192.88.99.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "198.51.100.0/24",
  "203.0.113.0/24",
  "224.0.0.0/3",
  "2001::/23",
  "2001:db8::/32",
  "2002::/16",
  "3fff::/20",
]);
/** IPv6 has no public address outside it. That rules out the mapped and translated forms of IPv4 too. */
const GLOBAL_UNICAST = rangesOf(["2000::/3"]);
const LOOPBACK = rangesOf(["127.0.0.0/8", "::1"]);

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 4 ? "ipv4" : "ipv6";
}

function rangesOf(written: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [address = "", prefix] of written.map((range) => range.split("/"))) {
    if (prefix === undefined) list.addAddress(address, familyOf(address));
    else list.addSubnet(address, Number(prefix), familyOf(address));
  }
  return (address) => list.check(address, familyOf(address));
}

export function isPublicAddress(address: string): boolean {
  return (isIP(address) === 4 || GLOBAL_UNICAST(address)) && !SPECIAL(address);
}

const systemResolver: Resolver = async (host) =>
  (await lookup(host, { all: true })).map(({ address }) => address);

/** The model is not told the address, which would map the network for it. */
export class AddressRefusal extends Refusal {
  constructor(
    host: string,
    readonly address: string,
  ) {
    super("destination_not_allowed", `${shorten(host, 100)} is not at a public address.`, {
      reason: "private_address",
    });
  }
}

export class AddressGuard {
  readonly #isListed: (address: string) => boolean;
  readonly #namedHosts: string[];

  constructor(
    { hosts, privateAddresses }: Pick<WebSettings, "hosts" | "privateAddresses">,
    private readonly resolver: Resolver = systemResolver,
  ) {
    this.#isListed = rangesOf(privateAddresses);
    this.#namedHosts = hosts.filter((pattern) => !pattern.startsWith("*"));
  }

  /** For a host that is an address, or `localhost`. To write one in the configuration is to name it. */
  checkLiteral(endpoint: Endpoint): void {
    const address = endpoint.host === "localhost" ? "127.0.0.1" : endpoint.host.replace(/^\[|\]$/g, "");
    if (!isIP(address) || this.#namedHosts.some((pattern) => matchesHost(pattern, endpoint))) return;
    if (!this.#allows(address)) throw new AddressRefusal(endpoint.host, address);
  }

  /** For a name whose endpoint has passed `checkLiteral`. One bad address refuses it. */
  async resolve(host: string): Promise<string[]> {
    const addresses = await this.resolver(host);
    const barred = addresses.find(
      (address) => !this.#allows(address) && !(host === "localhost" && LOOPBACK(address)),
    );
    if (barred !== undefined) throw new AddressRefusal(host, barred);
    if (addresses.length === 0) throw new Error(`${host} has no address`);
    return addresses;
  }

  #allows(address: string): boolean {
    return isPublicAddress(address) || this.#isListed(address);
  }
}
