import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Drafted, deploymentNameFor, draftFrom } from "../../adopt/adopt.ts";
import { type Adoption, apply, readAdoption, remitEntry, undo } from "../../adopt/adoption.ts";
import { isRemit } from "../../adopt/candidates.ts";
import { ClientFile, findClientFile } from "../../adopt/client-file.ts";
import { takesUrls } from "../../adopt/draft.ts";
import type { Surveyed } from "../../adopt/survey.ts";
import { enrol } from "../../broker/approvals/approver-keys.ts";
import { loadConfig } from "../../config/load.ts";
import { ConfigError } from "../../config/problems.ts";
import { stateFolderOf } from "../../config/state.ts";
import { secretsPath } from "../../config/stored-secrets.ts";
import { plural } from "../../model/text.ts";
import { askHidden, askNewPassphrase, askYesOrNo } from "../ask.ts";
import { type CommonOptions, EXIT, print, printLines, usageError } from "../output.ts";
import { table } from "../table.ts";
import { changeState, operatorName } from "../with-state.ts";

interface InitOptions extends CommonOptions {
  from?: string;
  apply?: boolean;
  undo?: boolean;
  timeout: number;
}

/** One run of the command. */
interface Job extends InitOptions {
  stateFolder: string;
  interactive: boolean;
  /** Prints at once, and nothing under --json. */
  say(...lines: string[]): Promise<void>;
}

export async function init(options: InitOptions): Promise<void> {
  const config = resolve(options.config);
  const job: Job = {
    ...options,
    config,
    stateFolder: stateFolderOf(() => deploymentNameFor(config)),
    interactive: process.stdin.isTTY === true && !options.json,
    say: (...lines) => printLines(options.json ? [] : lines),
  };
  const earlier = readAdoption(job.stateFolder);
  const isAboutEarlier = earlier && (!job.from || resolve(job.from) === earlier.clientFile);
  if (job.undo) return restore(job, isAboutEarlier ? earlier : undefined);
  if (existsSync(config)) return print(job, await resume(job, isAboutEarlier ? earlier : undefined));
  if (earlier?.applied) {
    throw usageError(
      `${earlier.clientFile} still points at Remit, and its servers are in the state folder.`,
      "Run `remit init --undo` first.",
    );
  }
  await print(job, await start(job));
}

async function start(job: Job): Promise<object> {
  const { config, stateFolder } = job;
  const file = job.from ? ClientFile.read(job.from) : findClientFile();
  const entries = file.entries();
  if (entries.every(isRemit)) {
    await job.say(
      `${file.path} ${entries.length > 0 ? "already points at Remit, and has no other" : "has no"} servers. Nothing was written.`,
    );
    return { from: file.path, servers: [], left: [], applied: entries.length > 0 };
  }
  await job.say(`Asking the servers in ${file.path} for their tools.`, "");
  const user = operatorName();
  const askInput = job.interactive
    ? (reference: string) => askHidden(`The value of ${reference}, to start its server now:`)
    : undefined;
  const drafted = await draftFrom(file, {
    configPath: config,
    stateFolder,
    user,
    timeoutMs: job.timeout,
    askInput,
  });
  const servers = drafted.servers.map(summarise);
  const left = drafted.left.map(({ entry, reason }) => ({ name: entry.name, reason }));
  await job.say(...describeDraft(job, drafted));
  if (!drafted.adoption) {
    process.exitCode = EXIT.finding;
    return { from: file.path, servers, left, applied: false };
  }
  const approver = await enrolUser(job, user);
  const outcome = await offerToApply(job, drafted.adoption);
  return {
    from: file.path,
    config,
    state: stateFolder,
    user,
    servers,
    left,
    secrets: drafted.secrets,
    approver,
    ...outcome,
  };
}

/** With a remit.yaml in place, all that can be left to do is to point the client at it. */
async function resume(job: Job, adoption: Adoption | undefined): Promise<object> {
  if (adoption?.applied) {
    const entries = ClientFile.read(adoption.clientFile).entries();
    if (!entries.some(isRemit))
      throw usageError(
        `${adoption.clientFile} no longer has an entry for Remit.`,
        "Run `remit init --undo`, then `remit init --apply`.",
      );
    const left = entries
      .filter((entry) => !isRemit(entry))
      .map(({ name }) => ({ name, reason: "It is not behind Remit." }));
    await job.say(`${adoption.clientFile} already points at Remit. Nothing was changed.`);
    if (left.length > 0)
      await job.say(
        `Not behind Remit: ${left.map(({ name }) => name).join(", ")}. To draft those too, run \`remit init --config OTHER.yaml\`.`,
      );
    return { from: adoption.clientFile, config: job.config, left, applied: true };
  }
  if (!adoption || !(job.apply || job.interactive)) {
    throw usageError(
      `${job.config} exists, and init never overwrites it.`,
      `${adoption ? "Add --apply to point the client at it. " : ""}For a new draft, move it away or name another file with --config.`,
    );
  }
  await job.say(`${job.config} exists, and stays as it is.`);
  return { from: adoption.clientFile, config: job.config, ...(await offerToApply(job, adoption)) };
}

async function restore(job: Job, adoption: Adoption | undefined): Promise<void> {
  if (!adoption?.applied) {
    throw usageError(
      `There is nothing to undo: init has not pointed ${job.from ?? "a client"} at ${job.config}.`,
      "Use the same folder, --config and REMIT_STATE as you did then.",
    );
  }
  const restored = undo({ ...adoption, applied: adoption.applied }, job.stateFolder);
  await print(
    job,
    { from: adoption.clientFile, restored },
    `Put ${plural(restored.length, "server")} back in ${adoption.clientFile}, and took Remit out. Restart the client.`,
    `${job.config} and the state in ${job.stateFolder} are kept.`,
  );
}

async function enrolUser(job: Job, user: string): Promise<boolean> {
  const enrolled = await changeState(job, async ({ store }) => {
    if (await store.approvers.current(user)) return true;
    const question =
      "Make your approver's key now? It lets you approve calls here, where the client cannot ask you.";
    if (!process.env.REMIT_PASSPHRASE && !(job.interactive && (await askYesOrNo(question)))) return false;
    try {
      await enrol(store.approvers, user, await askNewPassphrase(user), user);
      return true;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      await printLines(error.message.split("\n"), process.stderr);
      return false;
    }
  });
  await job.say(
    enrolled
      ? `${user} is an approver: where the client cannot ask you, use \`remit approve PLAN --as ${user}\`.`
      : `To approve calls where the client cannot ask you, make a key with \`remit approvers add ${user}\`.`,
  );
  return enrolled;
}

async function offerToApply(job: Job, adoption: Adoption): Promise<object> {
  const { config, stateFolder } = job;
  const entry = remitEntry(adoption, config, stateFolder);
  if (!job.apply && !(job.interactive && (await askYesOrNo(`Point ${adoption.clientFile} at Remit?`)))) {
    await job.say(
      "",
      `${adoption.clientFile} is unchanged. Read the draft, then run this command again with --apply.`,
    );
    return { applied: false, entry };
  }
  const { applied } = apply(adoption, config, stateFolder, Object.keys(loadConfig(config).spec.servers));
  await job.say(
    "",
    `${adoption.clientFile} now points at Remit. Restart the client.`,
    `\`remit init --undo\` puts its servers back. A copy of the file as it was is ${applied?.backup}.`,
  );
  return { applied: true, entry, backup: applied?.backup };
}

function summarise({ name, profile, tools, withheld, notes }: Surveyed): object {
  return {
    name,
    profile,
    tools: tools.map(({ name, spec, approval }) => ({ name, ...spec, approval })),
    withheld,
    notes,
  };
}

function describeDraft(
  { config, stateFolder }: Job,
  { servers, left, secrets, adoption }: Drafted,
): string[] {
  const rows = servers.map(({ name, profile, tools }) => [
    name,
    plural(tools.length, "tool"),
    `${tools.filter(({ approval }) => approval !== "none").length} will ask you`,
    profile ? `${profile} profile` : "guessed from annotations: check them",
  ]);
  const findings = [
    ...table(rows),
    ...servers.flatMap(({ name, withheld, notes }) => [
      ...withheld.map((tool) => `${name}: left out ${tool.name}: ${tool.reason}.`),
      ...notes.map((note) => `${name}: ${note}`),
    ]),
    ...left.map(({ entry, reason }) => `${entry.name} stays in the client's file, outside Remit. ${reason}`),
  ].map((line) => `  ${line}`);
  if (!adoption) return [...findings, "", "No server can go behind Remit. Nothing was written."];
  return [
    ...findings,
    "",
    `Wrote ${config}, and its lock file.`,
    ...(secrets.length > 0
      ? [`Stored ${secrets.join(", ")} in ${secretsPath(stateFolder)}, which only you can read.`]
      : []),
    ...(takesUrls(servers)
      ? ["URL arguments may name only this machine. Add other hosts under `destinations`."]
      : []),
    "The client's own shell and file tools are outside Remit's reach: keep its permission prompts on for them.",
  ];
}
