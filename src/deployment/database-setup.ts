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

type PostgresLaunch = Launch & { target: PostgresTarget };

/** Throws an UpstreamFailure if the database does not answer. */
export function setupFor(config: Config, launch: PostgresLaunch, redactor: Redactor): Promise<Setup> {
  return withCatalogue(launch, redactor, (catalogue) => planSetup(needsOf(config, launch.server), catalogue));
}

/** The keys of `table_labels` that name nothing in the database, and so guard nothing. */
export async function strayLabelKeys(
  config: Config,
  launch: PostgresLaunch,
  redactor: Redactor,
): Promise<string[]> {
  const keys = Object.keys(config.spec.servers[launch.server]?.table_labels ?? {});
  if (keys.length === 0) return [];
  return withCatalogue(launch, redactor, async (catalogue) => {
    const relations = await catalogue.relations();
    const access = await catalogue.access(
      "",
      relations.filter(({ id }) => keys.some((key) => key.startsWith(`${id}.`))),
    );
    const known = new Set(
      relations.flatMap(({ oid, id, schema }) => [
        `${schema}.*`,
        id,
        ...(access.get(oid)?.columns ?? []).map(({ name }) => `${id}.${name}`),
      ]),
    );
    return keys.filter((key) => !known.has(key));
  });
}

async function withCatalogue<Result>(
  { target, timeoutMs }: PostgresLaunch,
  redactor: Redactor,
  use: (catalogue: Catalogue) => Promise<Result>,
): Promise<Result> {
  const database = new Database(target.url, timeoutMs, redactor.text);
  try {
    return await use(new Catalogue(database));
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
