const HEADINGS = {
  perSecond: "calls/s",
  p50: "p50 µs",
  p99: "p99 µs",
  cpuMicros: "CPU µs",
  databaseMicros: "database CPU µs",
  commitMicros: "each commit",
  perCommit: "calls a commit",
  rssMiB: "RSS MiB",
  wallMs: "elapsed ms",
  cpuMs: "CPU ms",
};

export const whole = (value) => Math.round(value).toLocaleString("en-US");

function printRows(rows) {
  const width = (column) => Math.max(...rows.map((row) => row[column].length));
  for (const [label, ...cells] of rows) {
    const aligned = cells.map((cell, index) => cell.padStart(width(index + 1)));
    console.log(`  ${[label.padEnd(width(0)), ...aligned].join("   ")}`);
  }
}

function targetRow(results, { figure, of, to, atLeast, atMost }) {
  const ratio = results[of][figure] / results[to][figure];
  const met = atLeast ? ratio >= atLeast : ratio <= atMost;
  return [
    `${HEADINGS[figure]}: ${of} / ${to}`,
    `${ratio.toFixed(2)} ×`,
    atLeast ? `target ≥ ${atLeast}` : `target ≤ ${atMost}`,
    met ? "met" : "MISSED",
  ];
}

/**
 * Prints `figures` for each case, then each target whose two cases ran.
 * A target is `{ figure, of, to }` with `atLeast` or `atMost`, a bound on their ratio.
 */
export function report({ title, results, figures, targets }) {
  console.log(`\n${title}`);
  printRows([
    ["", ...figures.map((figure) => HEADINGS[figure])],
    ...Object.entries(results).map(([name, result]) => [
      name,
      ...figures.map((key) => (key in result ? whole(result[key]) : "")),
    ]),
  ]);
  const judged = targets.filter(({ of, to }) => of in results && to in results);
  if (judged.length > 0) console.log();
  printRows(judged.map((target) => targetRow(results, target)));
}
