/** What `http` and `fetch` servers may say, and what a `fetch` server need not. */
import { isSafe, type Operation, PLACEHOLDER } from "../model/operation.ts";
import { SIDES } from "./credential-schema.ts";
import { allLabels } from "./label-references.ts";
import { type Path, type Report, suggest } from "./problems.ts";
import { type ConfigSpec, type Effect, type ServerSpec, toolSchema } from "./schema.ts";

const UNTRUSTED = "untrusted";

const HTTP_KEYS = ["openapi", "redirects"] as const;
const SHARED_KEYS = ["private_addresses", "response_bytes"] as const;
const MCP_KEYS = [
  "args",
  "cwd",
  "env",
  "base",
  "oauth",
  "isolation",
  "resources",
  "prompts",
  "asks",
] as const;

/** Declares each `fetch` tool as what it is: a way out for its URL, and a way in for anyone's text. */
export function completeFetchServers(spec: ConfigSpec): void {
  const isDefined = allLabels(spec).has(UNTRUSTED) || Object.hasOwn(spec.labels, UNTRUSTED);
  for (const { fetch, tools } of Object.values(spec.servers)) {
    if (!fetch) continue;
    tools.fetch ??= toolSchema.parse({ effect: "read" });
    tools.fetch.urls = ["url"];
    if (fetch.trusted) continue;
    tools.fetch.labels = [...new Set([...tools.fetch.labels, UNTRUSTED])];
    if (!isDefined) spec.labels[UNTRUSTED] = { guards: "writes" };
  }
}

export function checkHttp(server: ServerSpec, path: Path, report: Report): void {
  const isApi = server.http !== undefined;
  const foreign = isApi
    ? MCP_KEYS
    : server.fetch
      ? ([...MCP_KEYS, ...HTTP_KEYS, ...SIDES, "headers"] as const)
      : [...HTTP_KEYS, ...SHARED_KEYS];
  const reportForeign = (...keys: string[]): void =>
    report([...path, ...keys], `\`${keys.at(-1)}\` has no effect on this kind of server.`, "Remove it.");
  for (const key of foreign) if (String(server[key] ?? "") !== "") reportForeign(key);
  for (const side of isApi ? SIDES : []) if (server[side]?.oauth) reportForeign(side, "oauth");

  for (const [name, { request, effect }] of Object.entries(server.tools)) {
    const toolPath = [...path, "tools", name];
    if (request && !isApi) reportForeign("tools", name, "request");
    else if (request) checkOperation(request, effect, [...toolPath, "request"], report);
    else if (isApi && server.openapi === undefined)
      report(toolPath, `${name} does not say what it sends.`, "Add `request`, or give the server `openapi`.");
    if (server.fetch && name !== "fetch")
      report(toolPath, `A fetch server has no tool "${name}".`, "Its one tool is `fetch`.");
    else if (server.fetch && effect !== "read")
      report(toolPath, "fetch only reads.", "Write `effect: read`.");
  }
}

function checkOperation(operation: Operation, effect: Effect, path: Path, report: Report): void {
  const { method, params, query, body, required } = operation;
  const literal = operation.path.replace(PLACEHOLDER, "x");
  if (
    !/^\/(?:[\w.~!$&'()*+,;=:@/-]|%[\da-f]{2})*$/i.test(literal) ||
    /\/(?:\.|%2e){1,2}(?:\/|$)/i.test(literal)
  )
    report(
      [...path, "path"],
      `"${operation.path}" is not a path below the base URL.`,
      "Write it as /invoices/{id}, with no . or .. in it. Parameters after ? go in `query`.",
    );
  const placed = [...operation.path.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);
  for (const name of placed.filter((key) => !Object.hasOwn(params, key)))
    report(
      [...path, "path"],
      `{${name}} is not in \`params\`.`,
      suggest(name, Object.keys(params), "Give it a schema there."),
    );
  for (const name of Object.keys(params).filter((key) => !placed.includes(key)))
    report([...path, "params", name], `The path has no {${name}}.`, "Add it there, or move it to `query`.");
  const names = [...Object.keys(params), ...Object.keys(query), ...(body ? ["body"] : [])];
  for (const name of names.filter((key, index) => names.indexOf(key) !== index))
    report(path, `Two arguments are named "${name}".`, "Rename the one in the path, or leave one out.");
  for (const name of required.filter((key) => !names.includes(key)))
    report([...path, "required"], `There is no argument "${name}".`, suggest(name, names));
  if (body && isSafe(operation))
    report([...path, "body"], `A ${method} request has no body.`, "Use `query`, or another method.");
  // Searches are often POSTs.
  if (effect === "read" && !isSafe(operation) && method !== "POST")
    report(path, `A ${method} request is not a read.`, "Write `effect: write` or `effect: irreversible`.");
}
