import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from "@modelcontextprotocol/client";
import type { Sealer } from "../../store/sealer.ts";
import type { CredentialStore } from "../../store/store.ts";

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
    private readonly sealer: Sealer,
  ) {}

  seal(credential: object): Promise<string> {
    return this.sealer.seal(credential);
  }

  unseal<Value = Credential>(sealed: string): Promise<Value> {
    return this.sealer.unseal(sealed);
  }
}
