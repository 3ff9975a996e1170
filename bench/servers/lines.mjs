/** Calls `handle` with all the whole lines of each chunk, so that their replies can share one write. */
export function onLines(stream, handle) {
  let rest = "";
  stream.setEncoding("utf8").on("data", (chunk) => {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    handle(lines);
  });
}
