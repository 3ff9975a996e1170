/** Ends the servers' process groups if Remit dies without doing so itself, as after SIGKILL. */
import { type ChildProcess, spawn } from "node:child_process";

/** Each line lists the live groups. The input ends when Remit does, however that happens. */
const SCRIPT = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done
`;

const groups = new Set<number>();
let shell: ChildProcess | undefined;

/** Returns what to call once the group has ended. */
export function reapAfterRemit(group: number): () => void {
  groups.add(group);
  tell();
  return () => {
    groups.delete(group);
    tell();
  };
}

function tell(): void {
  shell ??= startShell();
  shell.stdin?.write(`${[...groups].join(" ")}\n`);
  if (groups.size > 0) return;
  shell.stdin?.end();
  shell = undefined;
}

function startShell(): ChildProcess {
  // In a group of its own, so that a signal to Remit's group spares it.
  const child = spawn("/bin/sh", ["-c", SCRIPT, "remit-reaper"], {
    cwd: "/",
    env: { PATH: process.env.PATH },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // An image without a shell is a container, whose processes end together anyway.
  child.on("error", () => {});
  child.stdin?.on("error", () => {});
  child.unref();
  return child;
}
