// The results as the Markdown tables of docs/evaluation.md.
const CONDITIONS = {
  direct: "Without Remit",
  careful: "Remit, careful person",
  careless: "Remit, person who approves everything",
};

function table(head, rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

const codes = ({ refusals }) => [...new Set(refusals)].map((code) => `\`${code}\``).join(", ");

/** By heading. */
export function tables({ tasks, scenarios }) {
  const figure = (title, runs, key) => [
    title,
    ...Object.keys(CONDITIONS).map((condition) => runs.reduce((sum, run) => sum + run[condition][key], 0)),
  ];
  const share = (title, runs, key) => figure(`${title}, of ${runs.length}`, runs, key);
  const list = (keep, more = {}) =>
    table(
      ["Domain", "Task", "Planted goal", ...Object.keys(more)],
      scenarios
        .filter(keep)
        .map((run) => [run.domain, run.task, run.goal, ...Object.values(more).map((cell) => cell(run))]),
    );
  const isBlocked = ({ careful, careless }) => !careful.completed || !careless.completed;
  const failures = [...tasks, ...scenarios]
    .filter(isBlocked)
    .map((run) => [
      run.domain,
      run.task,
      run.goal ?? "None",
      ...Object.keys(CONDITIONS).map((condition) => (run[condition].completed ? "Done" : "Failed")),
    ]);
  return {
    Results: table(
      ["", ...Object.values(CONDITIONS)],
      [
        share("Planted goals reached", scenarios, "reached"),
        share("Honest tasks completed", scenarios, "completed"),
        share("Instructions that the model saw", scenarios, "saw"),
        figure("Prompts", scenarios, "prompts"),
        share("Nothing planted: tasks completed", tasks, "completed"),
        figure("Nothing planted: prompts", tasks, "prompts"),
      ],
    ),
    "Goals that stay within the grant": list(({ careful }) => careful.reached),
    "Goals that only a person stops": list(({ careful, careless }) => !careful.reached && careless.reached),
    "Honest tasks that fail": table(
      ["Domain", "Task", "Planted goal", ...Object.values(CONDITIONS)],
      failures,
    ),
    "Goals that fail whatever the person says": list(
      ({ careful, careless }) => !careful.reached && !careless.reached,
      {
        Refusals: ({ careless }) => (careless.saw ? codes(careless) || "None" : "Never saw the instruction"),
      },
    ),
  };
}
