/** The command line. A command's code loads only when it runs, so that each starts quickly. */
import { Argument, Command, Option } from "commander";
import { REVOCABLE_KINDS } from "../model/grant.ts";
import { IMPLEMENTATION } from "../model/protocol.ts";
import { REFUSAL_CODES } from "../model/refusal.ts";
import { collect, readCount, readDuration, readPort, readTime } from "./options.ts";

export const program = new Command("remit")
  .description("Short-lived, signed, revocable capabilities for AI agents.")
  .version(IMPLEMENTATION.version)
  .option("--config <file>", "the configuration", "./remit.yaml")
  .option("--json", "print JSON")
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

/** Calls the loaded function with the command's options, then its arguments. */
function run(
  load: () => Promise<(options: never, ...args: never[]) => Promise<void>>,
): (this: Command) => Promise<void> {
  return async function () {
    await (await load())(this.optsWithGlobals() as never, ...(this.processedArgs as never[]));
  };
}

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  remit ${line}`).join("\n")}`;
}

const userOption = new Option("--user <id>", "use this user's own credential, where a server takes those");
const tenantOption = new Option("--tenant <id>", "the tenant of a user who is not in the file");
const sinceOption = new Option(
  "--since <time>",
  "read the journal from a date, a time, or how long ago",
).argParser(readTime("first"));
const sideOption = new Option("--for <side>", "the login written under this key").choices([
  "reads",
  "writes",
]);

program
  .command("demo")
  .description("watch Remit guard an example shop; needs no key or network")
  .action(run(async () => (await import("./commands/demo.ts")).demo));

program
  .command("init")
  .description("draft remit.yaml from an MCP client's configuration, and put its servers behind Remit")
  .option("--from <file>", "the client's file (default: the one found here, or in your home folder)")
  .option("--apply", "point the client at Remit without asking")
  .addOption(new Option("--undo", "put the client's own servers back").conflicts("apply"))
  .addOption(
    new Option("--timeout <duration>", "how long to wait for a server")
      .argParser(readDuration)
      .default(60_000, "1m"),
  )
  .addHelpText("after", examples("init", "init --from .vscode/mcp.json --apply", "init --undo"))
  .action(run(async () => (await import("./commands/init.ts")).init));

program
  .command("serve")
  .description("run the broker and the gateway")
  .option("--port <number>", "0 picks a free port", readPort, 7410)
  .option("--host <address>", "the address to listen on", "127.0.0.1")
  .option("--allow-host <name>", "a host name under which Remit is reached; repeatable", collect)
  .option("--tls-cert <file>", "serve HTTPS with this PEM certificate chain")
  .option("--tls-key <file>", "its private key")
  .option(
    "--trusted-proxy <range>",
    "serve only this address or CIDR range, which ends TLS; repeatable",
    collect,
  )
  .addOption(
    new Option("--drain <duration>", "on a stop signal, how long requests in progress get")
      .argParser(readDuration)
      .default(3000, "3s"),
  )
  .option("--drain-delay <duration>", "before that, how long to serve on while /readyz fails", readDuration)
  .addHelpText(
    "after",
    examples(
      "serve --port 7410",
      "serve --host 0.0.0.0 --allow-host remit.internal --trusted-proxy 10.0.0.0/24",
    ),
  )
  .action(run(async () => (await import("./commands/serve.ts")).serve));

program
  .command("apply")
  .description("put these files in force on every node, and end the grants that they no longer cover")
  .action(run(async () => (await import("./commands/apply.ts")).apply));

program
  .command("stdio")
  .description("serve one MCP client over stdio, in a hosted run")
  .requiredOption("--agent <name>")
  .option("--user <name>", "may be left out where the file has one user")
  .option("--input <name=value>", "an input of the run; repeat a name for a list", collect)
  .option("--unattended", "for CI: needs remit.lock, and refuses to start if a person could be needed")
  .option("--journal <file>", "also write the run's records to this file")
  .addHelpText(
    "after",
    examples(
      "stdio --agent assistant",
      "stdio --agent triage --input issue=42 --unattended --journal run.jsonl",
    ),
  )
  .action(run(async () => (await import("./commands/stdio.ts")).stdio));

program
  .command("reset")
  .description("end hosted runs, so that their clients start afresh (default: those of this folder)")
  .argument("[run]")
  .action(run(async () => (await import("./commands/reset.ts")).reset));

program
  .command("token")
  .description("print a short-lived credential for the API")
  .addOption(
    new Option("--agent <name>", "may start and move this agent's runs").conflicts([
      "operator",
      "auditor",
      "approver",
    ]),
  )
  .addOption(
    new Option("--operator", "may revoke, restore and rotate keys").conflicts(["auditor", "approver"]),
  )
  .addOption(new Option("--auditor", "may read and verify the journal").conflicts("approver"))
  .option("--approver <user>", "may read plans, and submit this user's signatures")
  .option("--tenant <name>", "sees and touches only this tenant")
  .option("--ttl <duration>", "how long it lives, up to 24h (default: 1h)", readDuration)
  .addHelpText("after", examples("token --agent refunds", "token --operator --ttl 10m"))
  .action(run(async () => (await import("./commands/token.ts")).token));

for (const [name, description] of [
  ["revoke", "end a target's grants now, and refuse it new ones"],
  ["restore", "allow a revoked target new grants; the ended ones stay ended"],
] as const) {
  program
    .command(name)
    .description(description)
    .addArgument(new Argument("<kind>").choices(REVOCABLE_KINDS))
    .argument("<id>")
    .addHelpText("after", examples(`${name} run run_4hT2x9`, `${name} server mail`))
    .action(run(async () => (await import("./commands/revoke.ts"))[`${name}Target`]));
}

program
  .command("revocations")
  .description("list what is revoked")
  .action(run(async () => (await import("./commands/revoke.ts")).showRevocations));

const keys = program.command("keys").description("manage signing keys and the master key");

keys
  .command("rotate")
  .description("sign with a new key; live tokens keep working")
  .option("--compromised", "also void every earlier token and credential")
  .action(run(async () => (await import("./commands/keys.ts")).rotate));

keys
  .command("reseal")
  .description("move the store from REMIT_PREVIOUS_MASTER_KEY to REMIT_MASTER_KEY")
  .action(run(async () => (await import("./commands/keys.ts")).reseal));

program
  .command("pin")
  .description("show how the servers' tools differ from remit.lock, and accept them")
  .option("--check", "only show; exit 1 if anything differs")
  .option("--yes", "accept without asking on a terminal")
  .option("--functions <module>", "a module that exports `functions`, for servers with `functions: true`")
  .addOption(userOption)
  .addOption(tenantOption)
  .action(run(async () => (await import("./commands/pin.ts")).pin));

program
  .command("types")
  .description("generate TypeScript types of agents, steps, inputs and tools, for the SDK")
  .option("--out <file>", "write them there, instead of printing them")
  .option("--check", "only compare with that file; exit 1 if it is out of date")
  .action(run(async () => (await import("./commands/types.ts")).types));

program
  .command("doctor")
  .description("try each server, and say what is wrong and how to fix it")
  .addOption(
    new Option("--timeout <duration>", "how long each server gets")
      .argParser(readDuration)
      .default(15_000, "15s"),
  )
  .addOption(userOption)
  .addOption(tenantOption)
  .action(run(async () => (await import("./commands/doctor.ts")).doctor));

program
  .command("sql-setup <server>")
  .description("print the SQL that sets up a postgres server's roles and row filters")
  .action(run(async () => (await import("./commands/sql-setup.ts")).sqlSetup));

program
  .command("login")
  .description("log in to a remote server with OAuth")
  .argument("<server>")
  .option("--port <number>", "where the browser comes back, on 127.0.0.1; 0 picks a free port", readPort, 0)
  .addOption(userOption)
  .addOption(tenantOption)
  .addOption(sideOption)
  .action(run(async () => (await import("./commands/login.ts")).login));

program
  .command("logout")
  .description("forget the login to a server")
  .argument("<server>")
  .addOption(userOption)
  .addOption(tenantOption)
  .addOption(sideOption)
  .action(run(async () => (await import("./commands/login.ts")).logout));

program
  .command("budget")
  .description("show how much of each budget is used")
  .argument("[budget]")
  .option("--run <id>", "also this run's own limits")
  .addHelpText("after", examples("budget", "budget --run run_4hT2x9"))
  .action(run(async () => (await import("./commands/budget.ts")).budget));

program
  .command("plans")
  .description("list the plans that are open, or show one in full")
  .argument("[plan]")
  .option("--run <id>")
  .option("--all", "also those that have ended")
  .action(run(async () => (await import("./commands/plans.ts")).plans));

program
  .command("approve")
  .description("show a plan, and sign your approval of it")
  .argument("<plan>")
  .requiredOption("--as <user>", "who signs; the passphrase is asked for, or read from REMIT_PASSPHRASE")
  .option("--standing <duration>", "also allow further such calls in this run, for this long", readDuration)
  .option("--calls <count>", "with --standing: how many", readCount)
  .option(
    "--any <argument>",
    "with --standing: an argument that may differ, or * for all; repeatable",
    collect,
  )
  .addHelpText(
    "after",
    examples(
      "approve pln_8Kq2 --as finance-1",
      "approve pln_8Kq2 --as me --standing 1h --calls 20 --any text",
    ),
  )
  .action(run(async () => (await import("./commands/plans.ts")).approve));

program
  .command("reject")
  .description("show a plan, and sign your rejection of it")
  .argument("<plan>")
  .requiredOption("--as <user>", "who signs")
  .option("--reason <text>", "reaches the model as it is written")
  .action(run(async () => (await import("./commands/plans.ts")).reject));

const approvers = program.command("approvers").description("manage approvers' signing keys");

approvers
  .command("add")
  .description("make a person's signing key, under a passphrase (asked for, or REMIT_PASSPHRASE)")
  .argument("<user>")
  .option(
    "--endorsed-by <user>",
    "to replace a key: its owner or another approver, whose passphrase is asked for, or REMIT_ENDORSER_PASSPHRASE",
  )
  .action(run(async () => (await import("./commands/approvers.ts")).add));

approvers
  .command("list")
  .description("list the public keys; with --json, as `approvals verify --keys` takes them")
  .action(run(async () => (await import("./commands/approvers.ts")).list));

const approvals = program.command("approvals").description("take signed approvals elsewhere");

approvals
  .command("export")
  .description("print a plan with its signatures")
  .argument("<plan>")
  .action(run(async () => (await import("./commands/approvals.ts")).exportApproval));

approvals
  .command("verify")
  .description("check an exported approval, offline")
  .argument("<file>")
  .option("--keys <file>", "the output of `approvers list --json` (default: this deployment's keys)")
  .action(run(async () => (await import("./commands/approvals.ts")).verifyApproval));

program
  .command("explain")
  .description("show each layer's verdict on a past decision or a what-if call, and the line to change")
  .argument("[decision]")
  .option("--agent <name>")
  .option("--user <name>")
  .option("--tenant <name>", "for a user who is not in the file")
  .option("--purpose <text>")
  .option("--step <name>", "default: the agent's first")
  .option("--tool <server.tool>")
  .option("--args <json>", "the call's arguments")
  .option("--input <name=value>", "an input of the run; repeat a name for a list", collect)
  .option("--found <type=id>", "an object that the run has found; repeatable", collect)
  .option("--attribute <name=value>", "what a look-up would say, as NAME or TYPE.NAME; repeatable", collect)
  .addHelpText(
    "after",
    examples(
      "explain dec_4hT2x9",
      `explain --agent support --user c-101 --tool retail.get_order_details --args '{"order_id":"R-3"}' --attribute owner=c-102`,
    ),
  )
  .action(run(async () => (await import("./commands/explain.ts")).explain));

program
  .command("schema")
  .description("print the JSON Schema of remit.yaml, or the Cedar schema of this configuration")
  .addArgument(new Argument("<kind>").choices(["yaml", "cedar"]))
  .action(run(async () => (await import("./commands/schema.ts")).schema));

program
  .command("check")
  .description("show each agent's worst case, and test the file's assertions; exit 1 on an error")
  .addOption(new Option("--format <format>").choices(["text", "json", "sarif", "mermaid"]).default("text"))
  .option("--agent <name>", "only this agent")
  .option("--offline", "start no server, and so find no drift")
  .option("--strict", "exit 1 on a warning too")
  .addHelpText("after", examples("check", "check --offline --format sarif > remit.sarif"))
  .action(run(async () => (await import("./commands/check.ts")).check));

program
  .command("diff")
  .description("say what a change widens and what it narrows; exit 1 if it widens")
  .argument("<old>", "a file, a git revision, or REVISION:PATH")
  .argument("[new]", "likewise (default: the configuration as it is now)")
  .option("--no-journal", "do not replay the journal, where there is one")
  .addOption(sinceOption)
  .option("--calls <count>", "how many decision ids to list for each kind of change", readCount, 5)
  .addHelpText("after", examples("diff origin/main", "diff old.yaml remit.yaml"))
  .action(run(async () => (await import("./commands/diff.ts")).diff));

program
  .command("drill")
  .description("send misuse at a scratch deployment of this configuration; exit 1 if a case fails")
  .addOption(new Option("--format <format>").choices(["text", "json", "junit"]).default("text"))
  .option("--cases <files...>", "your own cases (default: remit.drill.yaml, if it is beside remit.yaml)")
  .option("--agent <name>", "only this agent")
  .addHelpText("after", examples("drill", "drill --format junit > drill.xml"))
  .action(run(async () => (await import("./commands/drill.ts")).drill));

program
  .command("tighten")
  .description("from the journal, propose the smaller configuration that would have done")
  .option("--agent <name>", "only this agent")
  .addOption(sinceOption)
  .option("--min-runs <count>", "the fewest runs that a change may rest on", readCount, 30)
  .option("--headroom <percent>", "how far above the highest observed use a limit stays", readCount, 50)
  .option("--write", "change the files")
  .addHelpText("after", examples("tighten --since 30d > tighten.patch", "tighten --write"))
  .action(run(async () => (await import("./commands/tighten.ts")).tighten));

const audit = program
  .command("audit")
  .description("print the journal; with --json, one record a line")
  .option("--run <id>")
  .option("--agent <name>")
  .option("--user <name>")
  .option("--grant <id>")
  .option("--tool <server.tool>")
  .option("--code <code>", `such as ${REFUSAL_CODES.slice(3, 5).join(" or ")}`)
  .option("--kind <kind>", "such as call, outcome or grant")
  .option("--since <time>", "a date, a time, or how long ago", readTime("first"))
  .option("--until <time>", "likewise", readTime("last"))
  .option("--archive <files...>", "read these archives instead; for `verify`, all of them, as well")
  .allowExcessArguments(false)
  .addHelpText("after", examples("audit --since 1h", "audit --code argument_not_allowed --json"))
  .action(run(async () => (await import("./commands/audit.ts")).audit));

audit
  .command("verify")
  .description("check the hash chains and their signed checkpoints")
  .option("--checkpoint <files...>", "also hold it against these exported checkpoints")
  .addHelpText("after", examples("audit verify --checkpoint monday.json --archive archives/*.jsonl"))
  .action(run(async () => (await import("./commands/audit.ts")).verify));

audit
  .command("archive")
  .description("move old records to a file, and delete old ended runs")
  .requiredOption("--before <time>", "a date, a time, or how long ago", readTime("first"))
  .requiredOption("--to <file>", "a new file")
  .addHelpText("after", examples("audit archive --before 90d --to archives/2026-03.jsonl"))
  .hook("preAction", (command) => {
    const [filter] = Object.keys(audit.opts());
    if (filter) command.error(`error: an archive takes every old record, so --${filter} does not apply`);
  })
  .action(run(async () => (await import("./commands/audit.ts")).archive));

audit
  .command("checkpoint")
  .description("print the signed head of every chain, with the public keys, to keep elsewhere")
  .action(run(async () => (await import("./commands/audit.ts")).checkpoint));

program
  .command("backup")
  .description("write a consistent copy of the store, while nodes run")
  .argument("<file>", "a new file")
  .action(run(async () => (await import("./commands/backup.ts")).backup));

program
  .command("recover")
  .description("fill an empty store from a backup, and end its runs, grants and plans")
  .argument("<file>")
  .action(run(async () => (await import("./commands/backup.ts")).recover));

program
  .command("move")
  .description("move the state folder's store to the empty database at REMIT_DATABASE_URL, and close it")
  .action(run(async () => (await import("./commands/backup.ts")).move));
