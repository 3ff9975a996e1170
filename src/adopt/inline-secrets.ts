/**
 * Finds the secrets that people write into a server's entry. Not every value is taken for one, because
 * Remit masks each in results: hiding "production" or a host's name would damage them.
 */
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";

const CREDENTIAL =
  "(?:auth(?!or(?!iz))|key|token|secret|passw|passphrase|pwd|(?<![a-z])(?:pass|pat|sig)(?![a-z])|credential|cookie|signature)";
const CREDENTIAL_NAME = new RegExp(CREDENTIAL, "i");
const SCHEME = /^(?:Bearer|Basic|Token) +/i;
const SETTING = /^(?:true|false|yes|no|on|off|none|\d{1,3})?$/i;
const URL_WITH_LOGIN = /:\/\/[^\s/]*@/;
/** A long run of mixed letters and digits, or a UUID. */
const OPAQUE = /(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;
/** `token=…` in a query or a connection string, or `"token": "…"` in JSON. */
const NAMED_PART = new RegExp(
  String.raw`(?<=${CREDENTIAL}[\w-]{0,40}=)[^\s&;"']+|(?<=${CREDENTIAL}[\w-]{0,40}" ?: ?")(?:[^"\\]|\\.)+`,
  "gi",
);

/** Returns `text` with each secret replaced by what `hide` makes of it. `name` is its key or option. */
export function hideSecrets(
  name: string,
  text: string,
  hide: (secret: string, name: string) => string,
): string {
  const hideAll = (secret: string): string => {
    const scheme = SCHEME.exec(secret)?.[0] ?? "";
    return secret === scheme ? secret : scheme + hide(secret.slice(scheme.length), name);
  };
  if (SETTING.test(text.trim()) || (isAbsolute(text) && existsSync(text))) return text;
  if (CREDENTIAL_NAME.test(name) || SCHEME.test(text)) return hideAll(text);

  const [, key, separator, value = ""] = /^([\w-]+)(=|:(?!\/\/) *)(.*)$/s.exec(text) ?? [];
  if (key && !value.includes(";")) return key + separator + hideSecrets(key, value, hide);
  if (URL_WITH_LOGIN.test(text)) return hideAll(text);
  if (/^[\w+/=.~-]+$/.test(text) && !/^[.~]?\//.test(text)) return OPAQUE.test(text) ? hideAll(text) : text;
  if (/^(?:[.~]?\/|[a-z]:\\)/i.test(text)) return text;
  return text
    .replace(NAMED_PART, hideAll)
    .replace(/\$\{\w+\}|[\w+-]+/g, (part) =>
      !part.startsWith("$") && OPAQUE.test(part) ? hideAll(part) : part,
    );
}
