/** The first remit.yaml, with comments for the person who will read it. */
import { basename, dirname, isAbsolute, relative } from "node:path";
import { Document, Pair, Scalar, YAMLMap } from "yaml";
import { Config } from "../config/load.ts";
import { YamlFile } from "../config/yaml-file.ts";
import { makeVisible } from "../model/text.ts";
import { draftLabels, type Labelled, LOCAL_HOSTS } from "./labels.ts";
import type { Surveyed } from "./survey.ts";

export const AGENT = "assistant";
export const ASKS = ["roots", "elicitation"];

const ROLE = "developer";
/** Windows, not totals for a run: a client may stay open for days. */
const WRITES = { minute: 300, hour: 3000 };
const IRREVERSIBLE = { hour: 60 };
const CALLS_TO_A_HOST = { minute: 600 };

export interface Draft {
  path: string;
  name: string;
  user: string;
  clientFile: string;
  servers: Surveyed[];
}

interface Remarks {
  above?: string[];
  beside?: string;
  /** A blank line before it. */
  apart?: boolean;
}
type Row = [key: string, value: unknown, remarks?: Remarks];

export function parseDraft(path: string, text: string): Config {
  return new Config(new YamlFile(path, basename(path), text));
}

export function takesUrls(servers: Surveyed[]): boolean {
  return servers.some(({ tools }) => tools.some(({ spec }) => spec.urls));
}

export function renderDraft({ path, name, user, clientFile, servers: surveyed }: Draft): string {
  const { servers, labels } = draftLabels(surveyed);
  const nearby = relative(dirname(path), clientFile);
  const shownFile = nearby.startsWith("..") || isAbsolute(nearby) ? clientFile : nearby;
  const apart = (...above: string[]): Remarks => ({ apart: true, above });
  const step = block([["allow", block(servers.flatMap(ruleRows)), { above: RULES_HELP }]]);
  const agent = block([
    ["budget", AGENT],
    ["steps", block([["work", step]])],
  ]);
  const document = new Document();
  document.contents = block([
    ["version", 1],
    ["name", name, { beside: "names the state folder, which holds the secrets and the journal" }],
    ["protect", [shownFile], { beside: "no path argument may change these" }],
    [
      "servers",
      block(servers.map((server, index) => [server.name, serverBlock(server), { apart: index > 0 }])),
      apart(...SERVERS_HELP),
    ],
    ["labels", labels.length > 0 ? block(labels) : undefined, apart(...LABELS_HELP)],
    ["roles", block([[ROLE, servers.map((server) => `${server.name}.*`)]]), apart()],
    ["users", block([[user, { roles: [ROLE] }]]), apart()],
    [
      "budgets",
      block([[AGENT, budgetBlock(servers)]]),
      apart("Sliding windows: wide enough for a busy day, and a stop for a runaway loop."),
    ],
    ["agents", block([[AGENT, agent]]), apart()],
  ]);
  document.commentBefore = comment([
    `Drafted by \`remit init\` from ${shownFile}. It is yours to edit; restart the client afterwards.`,
    "Remit checks the calls to these servers. The client's own shell and file tools do not pass through it.",
  ]);
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, blockQuote: false });
}

const SERVERS_HELP = [
  "A tool that is not listed here cannot be called. After adding one, run `remit pin`.",
  "effect is read, write or irreversible; paths and urls name the arguments that Remit checks as such.",
];

const LABELS_HELP = [
  "A run carries the labels of what it has read. A tool that a label guards then asks, unless it `accepts` it:",
  "once for each label and destination. `outside` guards tools that are open_world or take urls.",
];

const RULES_HELP = [
  "`server.*` allows all that the server declares above. The lines after it make tools ask you:",
  "`once` at the first call in a run, `confirm` at every call. `none` never asks.",
];

function serverBlock({
  reach,
  base,
  profile,
  tools,
  withheld,
  hasResources,
  hasPrompts,
  labels,
  accepts,
}: Labelled): YAMLMap {
  const source = profile
    ? `From Remit's ${profile} profile.`
    : "Guessed from the server's own annotations; a tool without any is a write. Check them.";
  const above = [source, ...withheld.map(({ name, reason }) => `Left out: ${name}: ${reason}.`)];
  const rowsOf = (map?: Record<string, string>): YAMLMap | undefined => map && block(Object.entries(map));
  const reachRows: Row[] =
    "url" in reach
      ? [
          ["url", reach.url],
          ["headers", rowsOf(reach.headers)],
        ]
      : [
          ["command", reach.command],
          ["args", reach.args],
          ["env", rowsOf(reach.env)],
          [
            "cwd",
            reach.cwd,
            { beside: reach.cwd === "$workspace" ? "where the client starts Remit" : undefined },
          ],
        ];
  return block([
    ...reachRows,
    ["base", base, { beside: "where relative paths start" }],
    ["labels", labels, { beside: "a guess: its results may be private, and written by anyone" }],
    ["accepts", accepts],
    ["tools", block(tools.map(({ name, spec, remark }) => [name, spec, { beside: remark }])), { above }],
    ["resources", hasResources ? ["*"] : undefined],
    ["prompts", hasPrompts ? ["*"] : undefined],
    ["asks", ASKS, { beside: "add sampling to let it use your model" }],
  ]);
}

function ruleRows({ name, tools }: Surveyed): Row[] {
  const asking = tools.filter(({ approval }) => approval === "once" || approval === "confirm");
  return [
    [`${name}.*`, {}],
    ...asking.map((tool): Row => [`${name}.${tool.name}`, { approval: tool.approval }]),
  ];
}

function budgetBlock(servers: Surveyed[]): YAMLMap {
  const hosts = new Set([
    ...servers.flatMap(({ host }) => host ?? []),
    ...(takesUrls(servers) ? LOCAL_HOSTS : []),
  ]);
  const above = [
    'The only hosts that a server\'s url or a URL argument may name. "*.example.com" and "*" work too.',
  ];
  return block([
    ["writes", WRITES],
    ["irreversible", IRREVERSIBLE],
    [
      "destinations",
      hosts.size > 0 ? block([...hosts].map((host) => [host, CALLS_TO_A_HOST])) : undefined,
      { above },
    ],
  ]);
}

/** A row a line. A value that is not a block itself goes on its key's line, and an undefined one is left out. */
function block(rows: Row[]): YAMLMap {
  const map = new YAMLMap();
  for (const [name, value, { above = [], beside, apart } = {}] of rows) {
    if (value === undefined) continue;
    const key = new Scalar(name);
    key.spaceBefore = apart;
    if (above.length > 0) key.commentBefore = comment(above);
    const node =
      value instanceof YAMLMap
        ? value
        : new Document().createNode(value, { flow: true, aliasDuplicateObjects: false });
    if (beside) node.comment = comment([beside]);
    map.add(new Pair(key, node));
  }
  return map;
}

/** Names from servers go into comments, and must not be able to leave them. */
function comment(lines: string[]): string {
  return lines.map((line) => ` ${makeVisible(line)}`).join("\n");
}
