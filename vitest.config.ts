import { defineConfig } from "vitest/config";
import { POSTGRES_BIN } from "./test/support/postgres.ts";

/** What depends on the store runs a second time, on PostgreSQL. */
const ON_BOTH_STORES = ["test/store/**/*.test.ts", "test/e2e/**/*.test.ts", "test/identity/*.test.ts"];

const shared = { setupFiles: ["test/support/seed.ts"], testTimeout: 60_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    globalSetup: ["test/support/cluster-setup.ts"],
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: "sqlite", include: ["test/**/*.test.ts"] } },
      {
        test: {
          ...shared,
          name: "postgres",
          include: POSTGRES_BIN ? ON_BOTH_STORES : [],
          env: { TEST_STORE: "postgres" },
        },
      },
    ],
  },
});
