// Public data sets live beside the repository, in ../shared/data. Tests that need one skip without it.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe } from "vitest";

const DATA = fileURLToPath(new URL("../../../shared/data", import.meta.url));

/** Like `describe`; the suite gets a function that reads one of the data set's files. Call it in hooks and tests. */
export function describeWithData(
  dataSet: string,
  title: string,
  suite: (read: (file: string) => string) => void,
) {
  const folder = join(DATA, dataSet);
  const absent = !existsSync(folder);
  if (absent) process.stderr.write(`Skipping "${title}": ../shared/data/${dataSet} is absent.\n`);
  describe.skipIf(absent)(title, () => suite((file) => readFileSync(join(folder, file), "utf8")));
}
