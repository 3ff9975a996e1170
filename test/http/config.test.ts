import { expect, test } from "vitest";
import { resolveLaunches } from "../../src/config/launch.ts";
import { Config } from "../../src/config/load.ts";
import { YamlFile } from "../../src/config/yaml-file.ts";
import { Redactor } from "../../src/model/secrets.ts";

function load(servers) {
  const yaml = `version: 1\nname: http\nservers: { ${servers} }\n`;
  const config = new Config(new YamlFile("/project/remit.yaml", "remit.yaml", yaml));
  resolveLaunches(config, {}, new Redactor());
  return config.spec;
}

const api = (request) =>
  `api: { http: "https://api.test/?v=1", tools: { one: { effect: read, request: { ${request} } } } }`;
const web = (more = "") => `web: { fetch: { destinations: [docs.test] }, ${more} }`;

test.each([
  [api("method: GET, path: invoices"), "not a path below"],
  [api("method: GET, path: /a/../b"), "not a path below"],
  [api("method: GET, path: /a/%2E%2e"), "not a path below"],
  [api('method: GET, path: "/a?b=1"'), "not a path below"],
  [api('method: GET, path: "/{id}"'), "{id} is not in `params`"],
  [api("method: GET, path: /a, params: { id: {} }"), "The path has no {id}"],
  [api('method: GET, path: "/{id}", params: { id: {} }, query: { id: {} }'), 'Two arguments are named "id"'],
  [api("method: GET, path: /a, required: [limit]"), 'no argument "limit"'],
  [api("method: GET, path: /a, query: { v: {} }"), 'already sets "v"'],
  [api("method: GET, path: /a, body: {}"), "has no body"],
  [api("method: DELETE, path: /a"), "is not a read"],
  ['api: { http: "https://api.test", tools: { one: { effect: read } } }', "does not say what it sends"],
  ['api: { http: "https://api.test", oauth: true }', "`oauth` has no effect"],
  ['api: { http: "ftp://api.test" }', "not an http or https URL"],
  ["local: { command: node, redirects: [a.test] }", "`redirects` has no effect"],
  [web("headers: { Cookie: a }"), "`headers` has no effect"],
  [web("tools: { post: { effect: write } }"), 'no tool "post"'],
  [web("private_addresses: [intranet]"), "an IP address"],
])("%s is an error", (servers, cause) => {
  expect(() => load(servers)).toThrow(cause);
});

test("a POST may be declared a read", () => {
  expect(load(api("method: POST, path: /search, body: {}")).servers.api.tools.one.effect).toBe("read");
});

test("fetch does not loosen an `untrusted` that another server carries", () => {
  expect(load(web()).labels).toEqual({ untrusted: { guards: "writes" } });
  expect(load(`${web()}, mail: { command: node, labels: [untrusted] }`).labels).toEqual({});
  const trusted = load("web: { fetch: { destinations: [docs.test], trusted: true } }");
  expect(trusted.servers.web.tools.fetch).toMatchObject({ urls: ["url"], labels: [] });
});
