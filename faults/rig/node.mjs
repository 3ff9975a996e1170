import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const MOST_STARTS = 10;
/** A write past a file-size limit must only fail, as on a full disk, which raises no signal. */
const IGNORE_SIZE_SIGNAL = ["--import", 'data:text/javascript,process.on("SIGXFSZ", () => {})'];

/** One `remit serve`, and the supervisor that starts it again. */
export class Node {
  /** Undefined while it is down. */
  url;
  /** What it printed each time that it exited unasked, having been ready. */
  deaths = [];
  #child;
  #exited;

  constructor(name, args, env) {
    Object.assign(this, { name, args, env });
  }

  /** A start that meets a fault in the store fails, and is tried again. */
  async start() {
    let printed = "";
    for (let attempt = 0; attempt < MOST_STARTS; attempt++) {
      const child = spawn(process.execPath, [...IGNORE_SIZE_SIGNAL, ...this.args], {
        env: this.env,
        stdio: ["ignore", "pipe", "pipe"],
      });
      this.#child = child;
      child.stderr.on("data", (chunk) => {
        printed = (printed + chunk).slice(-2000);
      });
      this.#exited = once(child, "close").then(([status, signal]) => {
        if (this.url) this.deaths.push(`${signal ?? status} ${printed}`);
        this.url = undefined;
        return [];
      });
      const [line] = await Promise.race([once(createInterface(child.stdout), "line"), this.#exited]);
      this.url = line && JSON.parse(line).url;
      if (this.url) return;
      printed += line ?? "";
      await this.#exited;
      if (child.killed) return;
    }
    throw new Error(`${this.name} does not start: ${printed}`);
  }

  signal(name) {
    return this.#child?.kill(name);
  }

  kill() {
    this.url = undefined;
    this.signal("SIGKILL");
    return this.#exited;
  }

  /** From now on, its writes past this offset of any file fail. */
  async limitFiles(bytes) {
    if (this.url) await promisify(execFile)("prlimit", [`--pid=${this.#child.pid}`, `--fsize=${bytes}:`]);
  }
}
