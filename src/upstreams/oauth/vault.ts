import { randomBytes } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from "@modelcontextprotocol/client";
import { ConfigError } from "../../config/problems.ts";
import type { CredentialStore } from "../../store/store.ts";

const KEY_BYTES = 32;

/** All that a login leaves behind. A refresh goes where the login went, whatever the server names later. */
export interface Credential {
  /** The only URL to which the access token may go. */
  url: string;
  /** Its key in the store, so that a row copied under another's key is of no use. */
  owner?: string;
  /** Stays the same through refreshes. */
  loginId?: string;
  authorizationServer: string;
  metadata?: AuthorizationServerMetadata;
  resource?: string;
  client: OAuthClientInformationMixed;
  accessToken: string;
  /** A little before the access token expires. */
  refreshAt?: number;
  refreshToken?: string;
  /** Set while a process has taken the refresh token out to use it. */
  leasedUntil?: number;
}

/** Credentials, encrypted on their way into the store. */
export class Vault {
  constructor(
    readonly store: CredentialStore,
    private readonly stateFolder: string,
  ) {}

  async seal(credential: object): Promise<string> {
    const { CompactEncrypt } = await import("jose/jwe/compact/encrypt");
    return new CompactEncrypt(Buffer.from(JSON.stringify(credential)))
      .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
      .encrypt(this.key());
  }

  /** Undefined if it was sealed under another key. */
  async unseal<Value = Credential>(sealed: string): Promise<Value | undefined> {
    const { compactDecrypt } = await import("jose/jwe/compact/decrypt");
    const opened = await compactDecrypt(sealed, this.key()).catch(() => undefined);
    return opened && JSON.parse(Buffer.from(opened.plaintext).toString());
  }

  key(): Buffer {
    const file = join(this.stateFolder, "master.key");
    const given = process.env.REMIT_MASTER_KEY;
    if (!given && !existsSync(file)) createKeyFile(file);
    const key = Buffer.from(given || readFileSync(file, "utf8"), "base64");
    if (key.length === KEY_BYTES) return key;
    throw new ConfigError({
      cause: `${given ? "REMIT_MASTER_KEY" : file} is not ${KEY_BYTES} bytes in base64.`,
      fix: `Make a key with \`openssl rand -base64 ${KEY_BYTES}\`.`,
    });
  }
}

/** A link appears whole and replaces nothing, so processes that race end up with one key. */
function createKeyFile(file: string): void {
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, randomBytes(KEY_BYTES).toString("base64"), { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(draft);
  }
}
