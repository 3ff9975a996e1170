import { expect, test } from "vitest";
import { parseJsonLines, serve } from "../support/index.ts";
import { describeWithData } from "../support/shared-data.ts";
import { HAS_POSTGRES, TestDatabase } from "./database.ts";
import { expectSameRows } from "./same-rows.ts";

describeWithData("sql", "Defog's SQL-Eval", (read) => {
  test.skipIf(!HAS_POSTGRES)("all 169 queries give the same rows through Remit as directly", async () => {
    const queries = parseJsonLines(read("queries.jsonl"));
    const names = [...new Set(queries.map(({ db }) => db))];
    const byName = (entry) => Object.fromEntries(names.map(entry));
    const urls = byName((name) => [name, new TestDatabase(`${read(`databases/${name}.sql`)}\n`).url]);
    const allow = byName((name) => [`${name}.query`, { tables: ["public.*"] }]);
    const config = {
      version: 1,
      name: "sql-eval",
      servers: byName((name) => [name, { postgres: urls[name], tools: { query: { effect: "read" } } }]),
      roles: { all: Object.keys(allow) },
      agents: { analyst: { users: { asserted: true, roles: ["all"] }, steps: { work: { allow } } } },
    };
    const remit = await serve(JSON.stringify(config));
    const grant = await remit.startRun("analyst", { user: "ann" });
    const counts = [];
    for (const { db, sql } of queries)
      counts.push(await expectSameRows(remit, grant, `${db}__query`, urls[db], sql));
    expect(counts).toHaveLength(169);
    expect(counts.filter(Boolean).length).toBeGreaterThan(150);
  });
});
