import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import spawn from "cross-spawn";
import type { CommandTarget } from "../../config/launch.ts";
import { messageOf, shorten } from "../../model/text.ts";
import { readLines } from "../lines.ts";
import { UpstreamFailure } from "../upstream.ts";
import { reapAfterRemit } from "./reaper.ts";
import {
  type Environment,
  type Outgoing,
  type Transport,
  type TransportEvents,
  tooLarge,
} from "./transport.ts";

const WINDOWS = process.platform === "win32";
const GRACE_MS = 1000;
const LOG_LINES_KEPT = 10;
/** Blank lines and stack frames would push the cause of a crash out of the lines that are kept. */
const LOG_FILLER = /^\s*$|^\s+at /;
const LOG_LINE_BYTES = 64 * 1024;

/** What a program needs in order to run. Nothing else of Remit's environment reaches it. */
const INHERITED = WINDOWS
  ? "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE"
  : "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER";

export class StdioTransport implements Transport {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #spare: (() => void) | undefined;
  #lastLog: string[] = [];
  #unwritten = "";
  #closing: Promise<void> | undefined;

  constructor(
    server: string,
    target: CommandTarget,
    { limits, redactor, log }: Environment,
    events: TransportEvents,
  ) {
    const env = {
      ...Object.fromEntries(INHERITED.split(" ").map((name) => [name, process.env[name]])),
      ...target.env,
    };
    // Its own process group, so that what a wrapper such as npx starts can be ended with it.
    const options = { cwd: target.cwd, env, detached: !WINDOWS, windowsHide: true };
    let child: ChildProcessWithoutNullStreams;
    try {
      child = spawn(target.command, target.args, options) as ChildProcessWithoutNullStreams;
    } catch (error) {
      // Some causes, such as a working folder that is a file, are thrown and not emitted.
      throw new UpstreamFailure("unsent", "cannot be started", redactor.text(messageOf(error)));
    }
    this.#child = child;
    // Windows ends a process's children with it.
    if (!WINDOWS && child.pid !== undefined) this.#spare = reapAfterRemit(child.pid);

    readLines(child.stdout, limits.result_bytes, events.message, () =>
      events.closed(new UpstreamFailure("unknown", tooLarge(limits))),
    );
    const onLog = (line: string): void => {
      const safe = shorten(redactor.text(line.trimEnd()), 2000);
      if (!LOG_FILLER.test(safe)) this.#lastLog = [...this.#lastLog, safe].slice(-LOG_LINES_KEPT);
      log(`${server}: ${safe}`);
    };
    readLines(child.stderr, LOG_LINE_BYTES, onLog, () => log(`${server}: (a very long line)`));
    // A broken pipe means that the process is gone, which "exit" reports.
    child.stdin.on("error", () => {});

    this.#exited = new Promise((resolve) => {
      child.once("error", (error: NodeJS.ErrnoException) => {
        const missing = existsSync(target.cwd)
          ? `There is no command "${target.command}" on the PATH ${env.PATH}.`
          : `Its working folder ${target.cwd} does not exist.`;
        events.closed(
          new UpstreamFailure(
            "unsent",
            "cannot be started",
            redactor.text(error.code === "ENOENT" ? missing : error.message),
          ),
        );
        resolve();
      });
      child.once("exit", (code, signal) => {
        resolve();
        const report = (): void => {
          const detail = this.#lastLog.length > 0 ? `Its log ends: ${this.#lastLog.join(" | ")}` : undefined;
          events.closed(new UpstreamFailure("unknown", `exited (${signal ?? `status ${code}`})`, detail));
        };
        // Its last replies may still be in the pipe, but a grandchild can hold the pipe open for ever.
        child.once("close", report);
        setTimeout(report, 100).unref();
      });
    });
  }

  send({ text }: Outgoing, done?: () => void): void {
    // The calls of one commit go out in one write.
    if (this.#unwritten === "") process.nextTick(this.#write);
    this.#unwritten += `${text}\n`;
    done?.();
  }

  readonly #write = (): void => {
    this.#child.stdin.write(this.#unwritten);
    this.#unwritten = "";
  };

  close(): Promise<void> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  async #stop(): Promise<void> {
    const exitOrGrace = (): Promise<unknown> =>
      Promise.race([this.#exited, sleep(GRACE_MS, undefined, { ref: false })]);
    await new Promise(process.nextTick);
    this.#child.stdin.end();
    // Only now, after the end of its input: most servers leave by themselves.
    if (!WINDOWS) await Promise.race([this.#exited, sleep(GRACE_MS / 4)]);
    this.#signal("SIGTERM");
    await exitOrGrace();
    this.#signal("SIGKILL");
    await exitOrGrace();
    this.#spare?.();
    this.#child.stdout.destroy();
    this.#child.stderr.destroy();
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.#child;
    if (pid === undefined) return;
    try {
      if (!WINDOWS) process.kill(-pid, signal);
      else if (this.#child.exitCode === null) spawn.sync("taskkill", ["/pid", String(pid), "/t", "/f"]);
    } catch {
      // The whole group has already gone.
    }
  }
}
