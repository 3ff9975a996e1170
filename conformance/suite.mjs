/** Runs @modelcontextprotocol/conformance, and reads its checks. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const SUITE = fileURLToPath(
  new URL("node_modules/@modelcontextprotocol/conformance/dist/index.js", import.meta.url),
);
const RESULT_FOLDER = /^server-(?<scenario>.+)-\d{4}-\d\d-\d\dT[\d-]+Z$/;

/** The Node.js that runs the suite. Remit and the fixture run on the current one. */
export function suiteNode() {
  if (process.env.CONFORMANCE_NODE) return process.env.CONFORMANCE_NODE;
  if (Number.parseInt(process.versions.node, 10) >= 22) return process.execPath;
  throw new Error("The conformance suite needs Node.js 22 or later. Set CONFORMANCE_NODE to its path.");
}

/** Every check of the revision's scenarios, unscored ones too, as `{ key, scenario, status, reason }`. */
export async function runSuite({ node, url, revision, folder }) {
  const args = [SUITE, "server", "--url", url, "--requirements", revision, "--output-dir", folder];
  // Its exit status only repeats what the checks say.
  await once(spawn(node, args, { stdio: ["ignore", "ignore", "inherit"] }), "exit");

  const checks = [];
  for (const entry of await readdir(folder)) {
    const { scenario } = RESULT_FOLDER.exec(entry).groups;
    const results = JSON.parse(await readFile(join(folder, entry, "checks.json"), "utf8"));
    const repeats = new Map();
    for (const { id, status, errorMessage, description } of results) {
      if (status === "INFO") continue;
      // A scenario may use one id for several checks.
      const nth = repeats.set(id, (repeats.get(id) ?? 0) + 1).get(id);
      const key = `${scenario}: ${id}${nth > 1 ? ` (${nth})` : ""}`;
      checks.push({ key, scenario, status, reason: errorMessage ?? description });
    }
  }
  return checks;
}
