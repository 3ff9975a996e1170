import { once } from "node:events";
import { CommanderError } from "commander";
import { ConfigError } from "../config/problems.ts";
import { stringifyJson } from "../model/json.ts";
import { RequestError } from "../model/request-error.ts";
import { makeVisible } from "../model/text.ts";
import { MasterKeyError, StoreError } from "../store/store.ts";

export const EXIT = { fine: 0, finding: 1, usage: 2 } as const;

/** The options that every command takes. */
export interface CommonOptions {
  config: string;
  json?: boolean;
}

/** Writes lines that may hold others' text. Nothing in them can steer the terminal. */
export async function printLines(
  lines: string[],
  stream: NodeJS.WriteStream = process.stdout,
): Promise<void> {
  if (lines.length > 0 && !stream.write(`${lines.map(makeVisible).join("\n")}\n`))
    await once(stream, "drain");
}

/** Prints `data` under --json, and otherwise `lines`. */
export function print(
  { json }: Pick<CommonOptions, "json">,
  data: unknown,
  ...lines: string[]
): Promise<void> {
  return printLines(json ? [stringifyJson(data)] : lines);
}

export function usageError(cause: string, fix: string): ConfigError {
  return new ConfigError({ cause, fix });
}

/** Says what went wrong, and returns the exit status. */
export function reportFailure(error: unknown, json: boolean): number {
  // Commander has already printed its own.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.fine : EXIT.usage;
  if (error instanceof MasterKeyError) return reportFailure(usageError(error.message, error.fix), json);
  if (error instanceof ConfigError) {
    process.stderr.write(`${error.message}\n`);
    if (json) void printLines([stringifyJson({ code: "invalid_configuration", problems: error.problems })]);
    return EXIT.usage;
  }
  const isSystemError = error instanceof Error && "syscall" in error;
  if (!(error instanceof RequestError || error instanceof StoreError || isSystemError)) throw error;
  process.stderr.write(`${makeVisible(error.message)}\n`);
  if (json)
    void printLines([
      stringifyJson({ code: "code" in error ? error.code : "store_unavailable", detail: error.message }),
    ]);
  return isSystemError || (error instanceof RequestError && error.code === "invalid_request")
    ? EXIT.usage
    : EXIT.finding;
}
