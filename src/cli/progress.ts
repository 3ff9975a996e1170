const WIDTH = 30;

/** Draws how much of the work is done, from 0 to 1, and clears its line at 1. Only on a terminal. */
export function progressBar(
  label: string,
  stream: NodeJS.WriteStream = process.stderr,
): (done: number) => void {
  let shown: number | undefined;
  return (done) => {
    const percent = Math.floor(done * 100);
    if (!stream.isTTY || percent === shown) return;
    shown = percent;
    stream.cursorTo(0);
    if (done < 1)
      stream.write(`${label} [${"#".repeat(Math.floor(done * WIDTH)).padEnd(WIDTH)}] ${percent}%`);
    stream.clearLine(1);
  };
}
