import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CompactEncrypt, compactDecrypt } from "jose";
import { createFile } from "./new-file.ts";
import { MasterKeyError } from "./store.ts";

const KEY_BYTES = 32;

export function newKey(): string {
  return randomBytes(KEY_BYTES).toString("base64");
}

export function encrypt(value: unknown, key: string, kid?: string): Promise<string> {
  return new CompactEncrypt(Buffer.from(JSON.stringify(value)))
    .setProtectedHeader({ alg: "dir", enc: "A256GCM", kid })
    .encrypt(Buffer.from(key, "base64"));
}

/** Undefined if it was encrypted under another key, or altered. */
export async function decrypt<Value>(sealed: string, key: string): Promise<Value | undefined> {
  const opened = await compactDecrypt(sealed, Buffer.from(key, "base64")).catch(() => undefined);
  return opened && JSON.parse(Buffer.from(opened.plaintext).toString());
}

/** REMIT_MASTER_KEY, or else the state folder's key file. REMIT_PREVIOUS_MASTER_KEY only decrypts. */
export class MasterKey {
  readonly #given: string | undefined;
  readonly #previous: string | undefined;
  readonly #file: string;

  constructor(stateFolder: string, variables = process.env) {
    this.#given = keyInVariable(variables, "REMIT_MASTER_KEY");
    this.#previous = keyInVariable(variables, "REMIT_PREVIOUS_MASTER_KEY");
    this.#file = join(stateFolder, "master.key");
  }

  async wrap(value: unknown): Promise<string> {
    return encrypt(value, this.#current() ?? (await this.#create()));
  }

  async unwrap<Value>(wrapped: string): Promise<Value> {
    for (const key of [this.#current(), this.#previous]) {
      const value = key && (await decrypt<Value>(wrapped, key));
      if (value) return value;
    }
    throw this.#mismatch();
  }

  #mismatch(): MasterKeyError {
    const hasFile = existsSync(this.#file);
    if (!this.#given && !hasFile)
      return new MasterKeyError(
        `The store is encrypted, REMIT_MASTER_KEY is not set, and there is no ${this.#file}.`,
        "Supply the store's key in either.",
      );
    const tried = `${this.#given ? "REMIT_MASTER_KEY" : this.#file}${this.#previous ? " or REMIT_PREVIOUS_MASTER_KEY" : ""}`;
    const hint = this.#given && hasFile ? ` It may be the one in ${this.#file}.` : "";
    return new MasterKeyError(
      `The store is encrypted under another master key than ${tried}.`,
      `Set REMIT_MASTER_KEY to the store's key or, to change keys, REMIT_PREVIOUS_MASTER_KEY.${hint}`,
    );
  }

  #current(): string | undefined {
    if (this.#given || !existsSync(this.#file)) return this.#given;
    return checked(readFileSync(this.#file, "utf8"), this.#file);
  }

  /** Processes that race end up with one key. */
  async #create(): Promise<string> {
    await createFile(this.#file, (draft) => writeFile(draft, newKey())).catch((error: unknown) => {
      if (!existsSync(this.#file)) throw error;
    });
    return this.#current() as string;
  }
}

function keyInVariable(variables: NodeJS.ProcessEnv, name: string): string | undefined {
  const key = variables[name];
  return key ? checked(key, name) : undefined;
}

function checked(key: string, source: string): string {
  if (Buffer.from(key, "base64").length === KEY_BYTES) return key;
  throw new MasterKeyError(
    `${source} is not ${KEY_BYTES} bytes in base64.`,
    `Make a key with \`openssl rand -base64 ${KEY_BYTES}\`.`,
  );
}
