import { Cluster, POSTGRES_BIN } from "./postgres.ts";

/** One cluster for the whole run. Tests that stop the database start their own. */
export default async function setup() {
  if (!POSTGRES_BIN) {
    if (process.env.CI) throw new Error("PostgreSQL is not installed, and CI may not skip its tests.");
    console.warn("PostgreSQL is not installed: the tests that need it are skipped.");
    return undefined;
  }
  const cluster = await Cluster.create("fsync=off", "max_connections=200");
  process.env.TEST_POSTGRES_URL = cluster.url;
  return () => cluster.remove();
}
