import type { PostgresTarget } from "../../config/launch.ts";
import { resolveLaunch } from "../../config/launch.ts";
import { loadConfig } from "../../config/load.ts";
import { collectProblems, suggest } from "../../config/problems.ts";
import { withSecrets } from "../../config/secret-sources.ts";
import { stateFolderOf } from "../../config/state.ts";
import { variablesOf } from "../../config/stored-secrets.ts";
import { setupFor } from "../../deployment/database-setup.ts";
import { Redactor } from "../../model/secrets.ts";
import { UpstreamFailure } from "../../upstreams/upstream.ts";
import { type CommonOptions, EXIT, print, printLines, usageError } from "../output.ts";

export async function sqlSetup(options: CommonOptions, server: string): Promise<void> {
  const config = loadConfig(options.config);
  const databases = Object.entries(config.spec.servers).flatMap(([name, { postgres }]) =>
    postgres ? name : [],
  );
  if (!databases.includes(server))
    throw usageError(`There is no postgres server "${server}".`, suggest(server, databases));
  const redactor = new Redactor();
  const variables = withSecrets(config, variablesOf(stateFolderOf(() => config.spec.name)), redactor);
  const launch = collectProblems(config.placeOf, (report) =>
    resolveLaunch(config, server, variables, redactor, report),
  );
  try {
    const { faults, sql } = await setupFor(
      config,
      { ...launch, target: launch.target as PostgresTarget },
      redactor,
    );
    await print(options, { faults, sql: sql.join("\n") }, ...sql);
  } catch (error) {
    if (!(error instanceof UpstreamFailure)) throw error;
    await printLines([error.describe(server)], process.stderr);
    process.exitCode = EXIT.finding;
  }
}
