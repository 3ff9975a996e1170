import { defineConfig } from "vitest/config";
import { POSTGRES_BIN } from "./test/support/postgres.ts";

const { FULL } = process.env;

/** What depends on the store runs a second time, on PostgreSQL. */
const ON_BOTH_STORES = ["test/store/*.test.ts", "test/e2e/{budgets,labels,previews}.test.ts"];
const MORE_ON_BOTH = [
  "test/identity/callers.test.ts",
  "test/review/tighten-workflows.test.ts",
  "test/verify/*.test.ts",
  "test/e2e/{apply,archive,backup,master-key,operations}.test.ts",
  "test/e2e/{approvals,delegation,grants,journal,keys}.test.ts",
  "test/e2e/{notices,recipients,releases,revocation,standing,store,tasks}.test.ts",
];

/** Long replays of outside data, which would take CI past ten minutes. */
const LONG = FULL ? [] : ["test/e2e/tau-retail.test.ts", "test/review/tighten-retail.test.ts"];

const CLUSTER = "test/cluster/*.test.ts";

const shared = { setupFiles: ["test/support/seed.ts"], testTimeout: 60_000, hookTimeout: 60_000 };

// Each of the many processes that the tests start would read these, and none calls an outside host.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  test: {
    globalSetup: ["test/support/cluster-setup.ts"],
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: "sqlite", include: ["test/**/*.test.ts"], exclude: [CLUSTER, ...LONG] } },
      {
        test: {
          ...shared,
          name: "postgres",
          include: POSTGRES_BIN ? [CLUSTER, ...ON_BOTH_STORES, ...(FULL ? MORE_ON_BOTH : [])] : [],
          env: { TEST_STORE: "postgres" },
        },
      },
    ],
  },
});
