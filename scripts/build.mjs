import { execSync } from "node:child_process";
import { rmSync } from "node:fs";
import { bundleCommand } from "./bundle.mjs";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
await bundleCommand();
