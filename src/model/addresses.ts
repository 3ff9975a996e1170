import emailAddresses from "email-addresses";
import { endpointOf } from "./hosts.ts";

export interface Address {
  address: string;
  domain: string;
}

/** The parser backtracks, and mail headers are short. */
const MAX_LIST_LENGTH = 16_384;
const PLAIN_ADDRESS = /^([\w+'=-]+(?:\.[\w+'=-]+)*)@([a-z\d-]+(?:\.[a-z\d-]+)*)$/i;

/**
 * The addresses in an RFC 5322 list, display names and groups included. Undefined where another mail
 * system could find more in the same text: a line break, an `@` in a name, or source routing.
 */
export function addressesIn(text: string): Address[] | undefined {
  const mailboxes = mailboxesIn(text);
  if (!mailboxes?.length || mailboxes.length !== text.split("@").length - 1) return undefined;
  const addresses: Address[] = [];
  for (const { local, domain: written } of mailboxes) {
    const domain = /^[\p{L}\p{N}.-]+$/u.test(written) && endpointOf(`http://${written}`)?.host;
    if (!domain || /[%!]/.test(local)) return undefined;
    addresses.push({ address: `${local.toLowerCase()}@${domain}`, domain });
  }
  return addresses;
}

function mailboxesIn(text: string): { local: string; domain: string }[] | undefined {
  if (text.length > MAX_LIST_LENGTH || /\p{Cc}|(?:\([^)]*){4}/u.test(text)) return undefined;
  const [, local, domain] = PLAIN_ADDRESS.exec(text) ?? [];
  if (local && domain) return [{ local, domain }];
  const parse = (addressListSeparator: string) =>
    emailAddresses.parseAddressList({ input: text, rfc6532: true, addressListSeparator });
  return (parse(",") ?? parse(";"))?.flatMap((entry) => (entry.type === "group" ? entry.addresses : [entry]));
}
