import { PlanBook } from "../broker/approvals/plan-book.ts";
import { type Config, loadConfig, readDeploymentName } from "../config/load.ts";
import { stateFolderOf } from "../config/state.ts";
import { configInForce } from "../deployment/applied.ts";
import { State } from "../deployment/state.ts";
import type { CommonOptions } from "./output.ts";

type StateOptions = CommonOptions & { mustExist?: boolean };

/** Runs `work` on the deployment's state. It needs no secret, and starts no server. */
export async function withState<Result>(
  options: StateOptions,
  work: (state: State) => Promise<Result>,
): Promise<Result> {
  const state = await State.open(
    stateFolderOf(() => readDeploymentName(options.config)),
    options,
  );
  try {
    return await work(state);
  } finally {
    await state.close();
  }
}

/** Like `withState`, and signs what `work` added to the journal. */
export function changeState<Result>(
  options: StateOptions,
  work: (state: State) => Promise<Result>,
): Promise<Result> {
  return withState(options, async (state) => {
    const result = await work(state);
    await state.checkpoint();
    return result;
  });
}

/** Who is at the command line, for the journal. */
export function operatorName(): string {
  return process.env.USER ?? process.env.USERNAME ?? `uid:${process.getuid?.()}`;
}

/** For commands that read or decide on plans. */
export function withPlans<Result>(
  options: StateOptions,
  work: (book: PlanBook) => Promise<Result>,
): Promise<Result> {
  const files = loadConfig(options.config);
  return changeState(options, async ({ store }) =>
    work(new PlanBook(store, (await configInForce(files, store.settings)).spec)),
  );
}

/** The applied configuration or, until there is one, the files. */
export function readConfigInForce(options: CommonOptions): Promise<Config> {
  const files = loadConfig(options.config);
  return withState(options, ({ store }) => configInForce(files, store.settings));
}
