import { createInterface } from "node:readline/promises";
import { makeVisible } from "../model/text.ts";
import { usageError } from "./output.ts";

export async function askYesOrNo(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}

const SHORTEST_PASSPHRASE = 8;

/** From the environment variable, or else from the person at the terminal. */
export async function askPassphrase(variable: string, message: string): Promise<string> {
  const given = process.env[variable];
  if (given) return given;
  if (!process.stdin.isTTY)
    throw usageError("A passphrase is needed, and there is no terminal to ask on.", `Set ${variable}.`);
  return askHidden(message);
}

export async function askHidden(message: string): Promise<string> {
  const { default: password } = await import("@inquirer/password");
  return password({ message: makeVisible(message) }, { output: process.stderr }).catch(() => {
    throw usageError("No answer was given.", "Nothing was changed.");
  });
}

export async function askNewPassphrase(user: string): Promise<string> {
  const passphrase = await askPassphrase("REMIT_PASSPHRASE", `A new passphrase for ${user}:`);
  if (passphrase.length < SHORTEST_PASSPHRASE)
    throw usageError("That passphrase is too short.", `Use at least ${SHORTEST_PASSPHRASE} characters.`);
  if (passphrase !== (await askPassphrase("REMIT_PASSPHRASE", "The same again:")))
    throw usageError("The two passphrases differ.", "Try again.");
  return passphrase;
}
