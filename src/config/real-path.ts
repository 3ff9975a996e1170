/** Where a path really leads, so that the path that is checked is the file that is touched. */
import { lstatSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, parse, sep } from "node:path";

const MAX_LINKS = 40;
const MAX_LENGTH = 4096;
const SEPARATORS = sep === "\\" ? /[\\/]+/ : /\/+/;

/**
 * Expands `~`, and follows symbolic links, dangling ones too. The end of the path need not exist.
 * Throws, with the cause, for a path that has no single meaning.
 */
export function realPath(path: string, base: string): string {
  if (path.length > MAX_LENGTH) throw new Error(`it is longer than ${MAX_LENGTH} characters`);
  if (/\p{Cc}/u.test(path)) throw new Error("it holds a control character");
  const expanded = expandHome(path);
  if (/^~|^[a-z][a-z\d+.-]+:\/\//i.test(expanded)) throw new Error("it is not a plain file path");
  // Not path.resolve: that would cancel `..` against a link before the link is followed.
  const absolute = isAbsolute(expanded) ? expanded : base + sep + expanded;
  let current = parse(absolute).root;
  let existing = current;
  const ahead = segmentsOf(absolute);
  for (let links = 0, segment = ahead.shift(); segment !== undefined; segment = ahead.shift()) {
    const next = segment === ".." ? dirname(current) : join(current, spellingOnDisk(current, segment));
    const stats = lstatSync(next, { throwIfNoEntry: false });
    if (stats?.isSymbolicLink()) {
      if (++links > MAX_LINKS) throw new Error("its symbolic links form a loop");
      const target = readlinkSync(next);
      if (isAbsolute(target)) current = existing = parse(target).root;
      ahead.unshift(...segmentsOf(target));
    } else {
      current = next;
      if (stats) existing = next;
    }
  }
  // The system's own spelling settles upper and lower case, and Windows' short names.
  return join(realpathSync.native(existing), current.slice(existing.length));
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, homedir);
}

function segmentsOf(path: string): string[] {
  return path
    .slice(parse(path).root.length)
    .split(SEPARATORS)
    .filter((segment) => segment !== "" && segment !== ".");
}

/** Composed and decomposed letters look alike, and some servers treat them so. */
function spellingOnDisk(folder: string, name: string): string {
  if (/^[ -~]*$/.test(name) || !lstatSync(folder, { throwIfNoEntry: false })) return name;
  const composed = name.normalize("NFC");
  const [match = name, rival] = readdirSync(folder).filter((entry) => entry.normalize("NFC") === composed);
  if (rival !== undefined) throw new Error("two files have that name in different Unicode spellings");
  return match;
}
