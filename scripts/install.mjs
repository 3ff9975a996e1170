// Lets `npm start` and `npm test` work on a fresh clone, without reinstalling on every run.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const wanted = Object.keys({ ...dependencies, ...devDependencies });

if (!wanted.every((name) => existsSync(`node_modules/${name}/package.json`))) {
  execSync("npm ci --include=dev", { stdio: "inherit" });
}
