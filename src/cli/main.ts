#!/usr/bin/env node
import { reportFailure } from "./output.ts";
import { program } from "./program.ts";

// `remit audit | head` closes the pipe, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, process.argv.includes("--json"));
}
