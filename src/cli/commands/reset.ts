import { realpathSync } from "node:fs";
import { endRun } from "../../broker/end-run.ts";
import { RequestError } from "../../model/request-error.ts";
import { type CommonOptions, print } from "../output.ts";
import { withPlans } from "../with-state.ts";

export function reset(options: CommonOptions, id: string | undefined): Promise<void> {
  return withPlans({ ...options, mustExist: true }, async (book) => {
    const hosted = await book.store.grants.hostedRuns();
    const workspace = realpathSync(process.cwd());
    const chosen = hosted.filter((run) =>
      id === undefined ? run.hosted?.workspace === workspace : run.id === id,
    );
    if (chosen.length === 0) {
      const others = hosted
        .map((run) => ` ${run.id} is ${run.agent}'s, in ${run.hosted?.workspace}.`)
        .join("");
      throw new RequestError("not_found", `There is no hosted run ${id ?? "in this folder"}.${others}`);
    }
    for (const run of chosen) await endRun(book, run);
    const lines = chosen.map(
      (run) =>
        `Ended ${run.id}, of ${run.agent} for ${run.user}. Start a new conversation too: the model remembers what the run forgets.`,
    );
    await print(options, { ended: chosen.map((run) => run.id) }, ...lines);
  });
}
