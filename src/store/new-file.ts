import { link, open, rm } from "node:fs/promises";
import { dirname } from "node:path";

/**
 * Has `write` fill a draft, which then becomes `file`: whole, on the disk, and for its owner alone. A link replaces
 * nothing, so it fails with EEXIST if the name is taken.
 */
export async function createFile<Result>(
  file: string,
  write: (draft: string) => Promise<Result>,
): Promise<Result> {
  const draft = `${file}.${crypto.randomUUID()}.draft`;
  await (await open(draft, "wx", 0o600)).close();
  try {
    const result = await write(draft);
    await sync(draft, "r+");
    await link(draft, file);
    if (process.platform !== "win32") await sync(dirname(file), "r");
    return result;
  } finally {
    await rm(draft, { force: true });
  }
}

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  await handle.sync().finally(() => handle.close());
}
