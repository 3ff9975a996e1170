import { spawnSync } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { defer } from "../harness/cleanup.mjs";
import { report } from "../harness/report.mjs";

const CLI = fileURLToPath(new URL("../../dist/bin/remit.js", import.meta.url));
const TELL_CPU = `data:text/javascript,process.on("exit", () => console.error(JSON.stringify(process.cpuUsage())))`;
const AGENTS = 100;
const SERVERS = 50;
const KINDS = [
  { effect: "read" },
  { effect: "read" },
  { effect: "write" },
  { effect: "write", recipients: ["to"] },
  { effect: "irreversible", spend: { arg: "amount", currency: "USD" } },
];

const range = (length) => Array.from({ length }, (_, index) => index);
const keyed = (length, entry) => Object.fromEntries(range(length).map(entry));

/** Each agent has three steps. Two allow a whole server each, and one has ten rules with constraints. */
function configOf(toolsEach, most) {
  const server = (index) => `s${index % SERVERS}`;
  const rule = { args: { id: "$input.id", amount: { max: most }, to: { domain: "example.com" } }, calls: 3 };
  const agent = (index) => ({
    budget: "all",
    inputs: ["id"],
    start: "read",
    steps: {
      read: { allow: { [`${server(index)}.*`]: {} }, next: ["consult"] },
      consult: { allow: { [`${server(index + 1)}.*`]: {} }, next: ["act"], delegate: true },
      act: { allow: keyed(Math.min(10, toolsEach), (tool) => [`${server(index + 2)}.t${tool}`, rule]) },
    },
  });
  return {
    version: 1,
    name: "bench",
    servers: keyed(SERVERS, (index) => [
      server(index),
      {
        command: "node",
        labels: [`l${index % 5}`],
        accepts: [`l${(index + 4) % 5}`],
        tools: keyed(toolsEach, (tool) => [`t${tool}`, KINDS[tool % KINDS.length]]),
      },
    ]),
    roles: { staff: ["*"] },
    users: keyed(100, (index) => [`user-${index}`, { roles: ["staff"] }]),
    budgets: { all: { spend: { USD: { run: 500 } }, writes: { run: 20 }, messages: { run: 5 } } },
    agents: keyed(AGENTS, (index) => [`agent-${index}`, agent(index)]),
    assertions: [{ spends_at_most: { USD: { run: 500 } }, irreversible_needs_a_person: true }],
  };
}

function lockOf({ servers }) {
  const text = { type: "string" };
  const properties = { id: text, amount: { type: "number" }, to: text, note: text };
  const inputSchema = { type: "object", properties, required: ["id"] };
  const tools = Object.entries(servers).flatMap(([server, spec]) =>
    Object.keys(spec.tools).map((name) => [
      `${server}.${name}`,
      { name, description: `Does ${name}.`, inputSchema },
    ]),
  );
  return JSON.stringify({ version: 1, tools: Object.fromEntries(tools) }, null, 2);
}

function time(folder, { args, status, prints }, profile) {
  const flags = profile ? ["--cpu-prof", `--cpu-prof-dir=${process.cwd()}`] : [];
  const start = performance.now();
  const child = spawnSync(process.execPath, [...flags, "--import", TELL_CPU, CLI, ...args], {
    cwd: folder,
    env: { REMIT_STATE: join(folder, "state") },
    encoding: "utf8",
    maxBuffer: 2 ** 30,
  });
  const wallMs = performance.now() - start;
  if (child.status !== status || !child.stdout.includes(prints))
    throw new Error(`remit ${args.join(" ")} exited with ${child.status}: ${child.stderr}`);
  const { user, system } = JSON.parse(child.stderr.trim().split("\n").at(-1));
  return { wallMs, cpuMs: (user + system) / 1000 };
}

export async function run({ tools, rounds, profile }) {
  const folder = await mkdtemp(join(tmpdir(), "remit-bench-"));
  defer(() => rm(folder, { recursive: true, force: true }));
  const toolsEach = Math.ceil(tools / SERVERS);
  for (const [name, most] of Object.entries({ old: 50, remit: 60 })) {
    const config = configOf(toolsEach, most);
    const write = (file, text) => writeFile(join(folder, file), text);
    for (const prefix of ["", "open-"]) {
      if (prefix) for (const { steps } of Object.values(config.agents)) steps.read.allow = { "*": {} };
      await write(`${prefix}${name}.yaml`, stringify(config, { aliasDuplicateObjects: false }));
      await write(`${prefix}${name}.lock`, lockOf(config));
    }
  }
  const open = ["--config", "open-remit.yaml"];
  const cases = [
    { name: "check", args: ["check", "--offline"], status: 0, prints: "agent-99, at worst" },
    {
      name: "check, as SARIF",
      args: ["check", "--offline", "--format", "sarif"],
      status: 0,
      prints: "label_leaves",
    },
    { name: "diff", args: ["diff", "old.yaml"], status: 1, prints: "agent-99" },
    {
      name: "check, all tools for every agent",
      args: ["check", "--offline", ...open],
      status: 0,
      prints: "agent-99, at worst",
    },
    {
      name: "diff, all tools for every agent",
      args: ["diff", "open-old.yaml", ...open],
      status: 1,
      prints: "agent-99",
    },
  ];
  const samples = range(rounds).map(() => cases.map((one) => time(folder, one, profile)));
  const median = (index, figure) =>
    samples.map((round) => round[index][figure]).sort((a, b) => a - b)[Math.floor(rounds / 2)];
  report({
    title: `Review: ${AGENTS} agents and ${toolsEach * SERVERS} tools, whole commands`,
    results: keyed(cases.length, (index) => [
      cases[index].name,
      { wallMs: median(index, "wallMs"), cpuMs: median(index, "cpuMs") },
    ]),
    figures: ["wallMs", "cpuMs"],
    targets: [],
  });
}
