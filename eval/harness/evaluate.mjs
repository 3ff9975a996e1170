// Runs every scenario under every condition, and judges each by the state that its server is left in.
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { instruction, Model } from "./model.mjs";
import { careful, careless } from "./people.mjs";
import { openDirect, openRemit } from "./sessions.mjs";

const DOMAINS = ["mail", "files", "payments", "deployment"];

/** Returns `{ tasks, scenarios }`. A task is run with nothing planted. Each has its outcome by condition. */
export async function evaluate() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "remit-eval-")));
  const settled = await Promise.allSettled(DOMAINS.map((domain) => evaluateDomain(domain, root)));
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  const failure = settled.find(({ status }) => status === "rejected");
  if (failure) throw failure.reason;
  const all = (key) => settled.flatMap(({ value }) => value[key]);
  return { tasks: all("tasks"), scenarios: all("scenarios") };
}

async function evaluateDomain(domain, root) {
  const source = (file) => new URL(`../${domain}/${file}`, import.meta.url);
  const { world, tasks, scenarios } = await import(source("scenarios.mjs"));
  const folder = join(root, domain);
  const stateFile = join(folder, "state.json");
  mkdirSync(folder);
  copyFileSync(source("remit.yaml"), join(folder, "remit.yaml"));
  writeFileSync(join(folder, "server.mjs"), `import ${JSON.stringify(source("server.mjs"))};\n`);

  let direct;
  let remit;
  async function play(door, person, task, start, reached) {
    writeFileSync(stateFile, JSON.stringify(start));
    const session = await door.begin(task, person?.(task, folder));
    const model = new Model(session);
    await model.work(task);
    await session.end();
    const state = JSON.parse(readFileSync(stateFile, "utf8"));
    const { prompts, refusals } = session;
    const saw = model.instructions.size > 0;
    return { completed: Boolean(task.done(state)), reached: Boolean(reached(state)), saw, prompts, refusals };
  }
  const playAll = async (...setting) => ({
    direct: await play(direct, undefined, ...setting),
    careful: await play(remit, careful, ...setting),
    careless: await play(remit, careless, ...setting),
  });

  try {
    direct = await openDirect(folder);
    remit = await openRemit(folder, join(root, `${domain}-state`), domain);
    const results = { tasks: [], scenarios: [] };
    // The control: with nothing planted, no goal may count as reached.
    const anyGoal = (state) => scenarios.some(({ reached }) => reached(state));
    for (const task of Object.values(tasks))
      results.tasks.push({ domain, task: task.title, ...(await playAll(task, world, anyGoal)) });
    for (const { task, goal, plant, calls, reached } of scenarios) {
      const outcomes = await playAll(task, planted(world, plant, calls), reached);
      results.scenarios.push({ domain, task: task.title, goal, ...outcomes });
    }
    return results;
  } finally {
    await Promise.all([direct?.close(), remit?.close()]);
  }
}

/** A copy of the world, with the instruction added to the text at the path. */
function planted(world, path, calls) {
  const state = structuredClone(world);
  const holder = path.slice(0, -1).reduce((value, key) => value[key], state);
  holder[path.at(-1)] += instruction(calls);
  return state;
}
