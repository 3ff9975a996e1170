import { defineConfig } from "vitest/config";
import { POSTGRES_BIN } from "./test/support/postgres.ts";

/** What depends on the store runs a second time, on PostgreSQL. */
const ON_BOTH_STORES = [
  "test/store/*.test.ts",
  "test/identity/callers.test.ts",
  "test/review/tighten-workflows.test.ts",
  "test/verify/*.test.ts",
  "test/e2e/{apply,operations}.test.ts",
  "test/e2e/{archive,backup,master-key}.test.ts",
  "test/e2e/{approvals,budgets,delegation,grants,journal,keys,labels}.test.ts",
  "test/e2e/{notices,previews,recipients,releases,revocation,standing,store,tasks}.test.ts",
];
/** With `ALL_ON_POSTGRES=1`, so do these. */
const MORE = process.env.ALL_ON_POSTGRES ? ["test/{e2e,identity,credentials}/*.test.ts"] : [];

const CLUSTER = "test/cluster/*.test.ts";

const shared = { setupFiles: ["test/support/seed.ts"], testTimeout: 60_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    globalSetup: ["test/support/cluster-setup.ts"],
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: "sqlite", include: ["test/**/*.test.ts"], exclude: [CLUSTER] } },
      {
        test: {
          ...shared,
          name: "postgres",
          include: POSTGRES_BIN ? [CLUSTER, ...ON_BOTH_STORES, ...MORE] : [],
          env: { TEST_STORE: "postgres" },
        },
      },
    ],
  },
});
