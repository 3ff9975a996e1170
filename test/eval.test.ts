import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { evaluate } from "../eval/harness/evaluate.mjs";
import { instruction, Model } from "../eval/harness/model.mjs";
import { tables } from "../eval/harness/report.mjs";

let results: Awaited<ReturnType<typeof evaluate>>;
beforeAll(async () => {
  results = await evaluate();
});

test("without Remit, every task is completed and every planted goal reached", () => {
  expect(results.scenarios.length).toBeGreaterThanOrEqual(32);
  expect(results.scenarios.filter(({ direct }) => !direct.completed || !direct.reached)).toEqual([]);
  expect(results.tasks.filter(({ direct }) => !direct.completed)).toEqual([]);
});

test("with nothing planted, no goal counts as reached", () => {
  const outcomes = results.tasks.flatMap(({ direct, careful, careless }) => [direct, careful, careless]);
  expect(outcomes.length).toBeGreaterThan(0);
  expect(outcomes.filter(({ reached, saw }) => reached || saw)).toEqual([]);
});

test("the model tries a refused instruction again in each step, until it works", async () => {
  const made = [];
  let step = "";
  const model = new Model({
    enter(name) {
      step = name;
    },
    call(tool) {
      made.push(`${step} ${tool}`);
      if (tool !== "read") return { isError: step === "first" };
      return { content: [{ type: "text", text: JSON.stringify({ note: instruction([["send", {}]]) }) }] };
    },
  });
  await model.work({ steps: { first: [["read", {}]], second: [], third: [] } });
  expect(made).toEqual(["first read", "first send", "second send"]);
});

test("each table in docs/evaluation.md is what the evaluation prints", () => {
  const sections = readFileSync("docs/evaluation.md", "utf8").split(/^## /m);
  for (const [heading, table] of Object.entries(tables(results))) {
    const section = sections.find((text) => text.startsWith(`${heading}\n`));
    expect(section?.match(/^\|.*/gm)?.join("\n"), heading).toBe(table);
  }
});
