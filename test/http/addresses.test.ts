// Ranges are judged without a socket. The injected resolver answers a client only with this file's own server.
import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/model/limits.ts";
import { Redactor } from "../../src/model/secrets.ts";
import { AddressGuard, isPublicAddress } from "../../src/upstreams/http/addresses.ts";
import { WebClient } from "../../src/upstreams/http/client.ts";
import { checkRedirect } from "../../src/upstreams/http/redirects.ts";
import { onCleanup } from "../support/resources.ts";
import { startSite } from "./site.ts";

const PRIVATE = { code: "destination_not_allowed", details: { reason: "private_address" } };

test("special ranges are not public, in any form", () => {
  const special = `0.0.0.0 10.1.2.3 100.64.0.1 127.8.8.8 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1
    198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 2002:a00:1::
    2001::1 2001:db8::1 fc00::1 fd00::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 nonsense`;
  expect(special.split(/\s+/).filter(isPublicAddress)).toEqual([]);
  const ordinary = ["9.255.255.255", "11.0.0.0", "100.128.0.0", "172.32.0.0", "223.255.255.255", "2600::1"];
  expect(ordinary.filter(isPublicAddress)).toEqual(ordinary);
});

test("one private address refuses a name, unless its range is listed", async () => {
  const resolve = (privateAddresses, host = "wiki.test") =>
    new AddressGuard({ hosts: [host], privateAddresses }, async () => ["11.0.0.1", "10.2.0.1"]).resolve(host);
  await expect(resolve([])).rejects.toMatchObject(PRIVATE);
  await expect(resolve([], "localhost")).rejects.toMatchObject(PRIVATE);
  await expect(resolve(["10.3.0.0/16"])).rejects.toMatchObject(PRIVATE);
  await expect(resolve(["10.2.0.0/16"])).resolves.toEqual(["11.0.0.1", "10.2.0.1"]);
});

test("an address is named with its port", () => {
  const guard = new AddressGuard({ hosts: ["*", "[fd00::1]:8080"], privateAddresses: [] });
  expect(() => guard.checkLiteral({ host: "[fd00::1]", port: "8080" })).not.toThrow();
  expect(() => guard.checkLiteral({ host: "[fd00::1]", port: "22" })).toThrow("not at a public address");
});

test("a redirect never leads from https to http", () => {
  const check = (from, to) => () => checkRedirect(new URL(from), new URL(to), undefined, new Redactor());
  expect(check("https://a.test", "http://a.test")).toThrow("from https to http");
  expect(check("http://a.test", "https://a.test")).not.toThrow();
});

describe("a connection", () => {
  async function scene(settings) {
    const site = await startSite();
    const asked = [];
    const lines = [];
    const resolver = async (host) => {
      asked.push(host);
      return ["127.0.0.1"];
    };
    const client = new WebClient(
      { hosts: ["*"], privateAddresses: [], responseBytes: 1000, ...settings },
      10_000,
      {
        limits: DEFAULT_LIMITS,
        redactor: new Redactor(),
        log: (line) => lines.push(line),
        resolver,
      },
    );
    onCleanup(() => client.close());
    const get = (host) =>
      client.send(
        { method: "GET", url: new URL(`http://${host}:${site.port}/`), headers: {} },
        new AbortController().signal,
      );
    return { site, asked, lines, get };
  }

  test("is not opened to loopback, by any name or spelling, under *", async () => {
    const { site, lines, get } = await scene({});
    const hosts = [
      "wiki.test",
      "localhost",
      "localhost.",
      "127.0.0.1",
      "2130706433",
      "0x7f.1",
      "[::ffff:127.0.0.1]",
    ];
    for (const host of hosts) await expect(get(host), host).rejects.toMatchObject(PRIVATE);
    expect(site.connections()).toBe(0);
    expect(lines[0]).toContain("To allow 127.0.0.1, list it in `private_addresses`");
  });

  test("is not opened because a name, or another host's address, is listed", async () => {
    const { site, get } = await scene({ hosts: ["wiki.test", "127.0.0.1"] });
    await expect(get("wiki.test")).rejects.toMatchObject(PRIVATE);
    expect(site.connections()).toBe(0);
  });

  test("goes to the address that was checked, after one look-up", async () => {
    const { site, asked, get } = await scene({ privateAddresses: ["127.0.0.1"] });
    expect((await get("wiki.test")).status).toBe(200);
    expect(asked).toEqual(["wiki.test"]);
    expect(site.seen[0].headers.host).toBe(`wiki.test:${site.port}`);
  });

  test("reaches a localhost that is named, and looks up no host that is not", async () => {
    const { asked, get } = await scene({ hosts: ["localhost"] });
    expect((await get("localhost")).status).toBe(200);
    await expect(get("data.wiki.test")).rejects.toThrow("not among this server's hosts");
    expect(asked).toEqual(["localhost"]);
  });
});
