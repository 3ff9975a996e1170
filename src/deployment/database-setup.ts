/** Holds a `postgres` server's database against the rules that use it. */
import type { Launch, PostgresTarget } from "../config/launch.ts";
import type { Config } from "../config/load.ts";
import { intersectPermits, type Permit } from "../model/scope.ts";
import type { Redactor } from "../model/secrets.ts";
import { Catalog } from "../policy/catalog.ts";
import { bindConfinement } from "../policy/confine.ts";
import { rulesOf } from "../policy/rule.ts";
import { Catalogue } from "../upstreams/postgres/catalogue.ts";
import { Database } from "../upstreams/postgres/database.ts";
import { type Need, planSetup, type Setup } from "../upstreams/postgres/setup.ts";

/** Throws an UpstreamFailure if the database does not answer. */
export async function setupFor(
  config: Config,
  { server, target, timeoutMs }: Launch & { target: PostgresTarget },
  redactor: Redactor,
): Promise<Setup> {
  const database = new Database(target.url, timeoutMs, redactor.text);
  try {
    return await planSetup(needsOf(config, server), new Catalogue(database));
  } finally {
    await database.close();
  }
}

function needsOf(config: Config, server: string): Need[] {
  const catalog = new Catalog(config, new Map(), new Map());
  return Object.values(config.spec.agents)
    .flatMap(({ steps }) => Object.values(steps))
    .flatMap(({ allow }) => [...rulesOf(allow, catalog).values()])
    .filter(({ tool }) => tool.server === server && tool.effect === "read")
    .map(({ tool, clauses }) =>
      clauses
        .map(
          ({ spec }): Permit => ({
            tool: tool.id,
            ttl_ms: 0,
            tables: spec.tables,
            ...bindConfinement(spec, () => undefined),
          }),
        )
        .reduce(intersectPermits),
    );
}
