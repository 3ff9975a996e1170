/** Host names, their patterns (`example.com`, `*.example.com`, `localhost:3000`, `*`) and URLs. */

export interface Endpoint {
  host: string;
  port?: string;
}

/** Where a web URL leads. Spellings that URL parsers disagree on lead nowhere. */
export function endpointOf(text: string): Endpoint | undefined {
  if (!/^https?:\/\/[^\s\\/@%?#\p{C}]+(?:[/?#]\P{Cc}*)?$/iu.test(text) || !URL.canParse(text))
    return undefined;
  const url = new URL(text);
  return {
    host: url.hostname.replace(/\.$/, ""),
    port: url.port || (url.protocol === "https:" ? "443" : "80"),
  };
}

/** The pattern as it is compared (lower case, punycode), or undefined if it is not one. */
export function normalHostPattern(text: string): string | undefined {
  if (text === "*") return text;
  const [, wildcard = "", name, port = ""] =
    /^(\*\.)?([^\s*/:?#]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.exec(text) ?? [];
  const host = name && endpointOf(`http://${name}`)?.host;
  return host ? wildcard + host + port : undefined;
}

export function splitPattern(pattern: string): Endpoint {
  const port = /:(\d+)$/.exec(pattern);
  return port ? { host: pattern.slice(0, port.index), port: port[1] } : { host: pattern };
}

export function matchesHost(pattern: string, endpoint: Endpoint): boolean {
  const { host, port } = splitPattern(pattern);
  if (port !== undefined && port !== endpoint.port) return false;
  return host.startsWith("*") ? endpoint.host.endsWith(host.slice(1)) : endpoint.host === host;
}

export function hostPatternCovers(wide: string, narrow: string): boolean {
  return matchesHost(wide, splitPattern(narrow));
}

export function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || host === "::1" || /^127(\.\d+){3}$/.test(host);
}

/** Whether nobody on the way can change what comes from this URL. */
export function isPrivateTransport(text: string): boolean {
  const url = URL.parse(text);
  return url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname));
}
