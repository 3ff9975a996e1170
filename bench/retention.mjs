// Peak memory and time of the commands that read a whole store. Usage: node bench/retention.mjs [RECORDS]
// With REMIT_DATABASE_URL (an empty database) and REMIT_MASTER_KEY, the store moves there first.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { State } from "../dist/deployment/state.js";

const RECORDS = Number(process.argv[2] ?? 1_000_000);
const PER_BLOCK = 10;
const PER_CHECKPOINT = 500;
const CLI = join(import.meta.dirname, "../dist/bin/remit.js");
const REPORT_PEAK =
  "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))";

const folder = mkdtempSync(join(tmpdir(), "remit-bench-"));
const env = { ...process.env, REMIT_STATE: join(folder, "state") };
delete process.env.REMIT_DATABASE_URL;

async function fill() {
  const state = await State.open(env.REMIT_STATE);
  for (let made = 0; made < RECORDS; made += PER_BLOCK) {
    const call = {
      kind: "call",
      run: `run_${Math.floor(made / 100)}`,
      tool: "shop.get_order",
      arguments: "x".repeat(250),
    };
    await Promise.all(Array.from({ length: PER_BLOCK }, () => state.store.journal.append(call)));
    if (made % PER_CHECKPOINT === 0) await state.checkpoint();
  }
  await state.close();
}

function measure(command) {
  const startedAt = performance.now();
  const args = ["--import", REPORT_PEAK, CLI, ...command.split(" ")];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    cwd: folder,
    env,
    encoding: "utf8",
  });
  if (status !== 0) throw new Error(stdout + stderr);
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  console.log(`${command}: ${Math.round(Number(stderr) / 1024)} MB, ${seconds} s`);
}

try {
  await fill();
  if (env.REMIT_DATABASE_URL) measure("move");
  for (const command of [
    "backup all.db",
    "audit archive --before 0s --to all.jsonl",
    "audit verify --archive all.jsonl",
  ])
    measure(command);
} finally {
  rmSync(folder, { recursive: true });
}
