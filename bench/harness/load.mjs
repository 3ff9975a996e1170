/** The value below which `fraction` of `values` lie. */
export function percentile(values, fraction) {
  return Float64Array.from(values).sort()[Math.floor(values.length * fraction)];
}

/** Has `callers` callers each repeat `action`, until `seconds` have passed or `times` have begun. */
export async function repeat(action, { callers, seconds = Infinity, times = Infinity }) {
  const micros = [];
  const start = performance.now();
  let deadline = start + seconds * 1000;
  let begun = 0;

  async function caller() {
    for (let before = performance.now(); before < deadline && begun < times; ) {
      begun++;
      await action();
      const after = performance.now();
      micros.push((after - before) * 1000);
      before = after;
    }
  }
  try {
    await Promise.all(Array.from({ length: callers }, caller));
  } finally {
    deadline = 0; // One caller's failure stops the others.
  }
  return { micros, elapsedSeconds: (performance.now() - start) / 1000 };
}

/** Times `action` against `server`, and reads what it cost that process. */
export async function measure(server, action, load) {
  const before = await server.usage();
  const { micros, elapsedSeconds } = await repeat(action, load);
  const after = await server.usage();
  return {
    perSecond: micros.length / elapsedSeconds,
    p50: percentile(micros, 0.5),
    p99: percentile(micros, 0.99),
    cpuMicros: (after.cpuMicros - before.cpuMicros) / micros.length,
    rssMiB: after.rssBytes / 2 ** 20,
    ...(after.database && databaseFigures(before.database, after.database, micros.length)),
  };
}

function databaseFigures(before, after, calls) {
  const cpuMicros = after.cpuMicros - before.cpuMicros;
  const commits = after.commits - before.commits;
  return { databaseMicros: cpuMicros / calls, commitMicros: cpuMicros / commits, perCommit: calls / commits };
}
