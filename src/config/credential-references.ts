/** Whether the keys for secrets and credentials fit together. */
import { type CredentialSpec, SIDES } from "./credential-schema.ts";
import { type Path, type Report, suggest } from "./problems.ts";
import type { ConfigSpec, ServerSpec } from "./schema.ts";

const TOKEN_KEYS = ["oauth", "client_credentials", "token_exchange"] as const;

export function isAuthorization(header: string): boolean {
  return header.toLowerCase() === "authorization";
}

/** The keys that would each fill the Authorization header. */
export function authorizersOf(spec: CredentialSpec): (keyof CredentialSpec)[] {
  const keys = TOKEN_KEYS.filter((key) => spec[key] !== undefined);
  return Object.keys(spec.headers ?? {}).some(isAuthorization) ? ["headers", ...keys] : keys;
}

export function checkCredentials({ secrets, servers, identity }: ConfigSpec, report: Report): void {
  for (const [name, { env, file, command, args, timeout }] of Object.entries(secrets)) {
    const path = ["secrets", name];
    if ([env, file, command].filter(Boolean).length !== 1)
      report(path, "A secret needs `env`, `file` or `command`.", "Give exactly one of them.");
    else if (!command && (args || timeout))
      report(path, "`args` and `timeout` go with `command`.", "Remove them.");
  }
  for (const [name, server] of Object.entries(servers)) {
    const path = ["servers", name];
    checkAuthorizer(server, server, path, report);
    checkIssuer(identity, server, path, report);
    checkKind(
      server,
      server,
      ["client_credentials", "token_exchange", ...(server.functions ? SIDES : [])],
      path,
      report,
    );
    for (const side of SIDES) {
      const spec = server[side];
      if (!spec || server.functions) continue;
      checkAuthorizer(server, spec, [...path, side], report);
      checkIssuer(identity, spec, [...path, side], report);
      checkKind(server, spec, ["headers", ...TOKEN_KEYS], [...path, side], report);
      if ((server.url ?? server.http) !== undefined && spec.env)
        report([...path, side, "env"], noEffect("env"), "Pass secrets to a URL in `headers`.");
    }
  }
}

const noEffect = (key: string): string => `\`${key}\` has no effect on this kind of server.`;

function checkKind(server: ServerSpec, spec: object, urlKeys: string[], path: Path, report: Report): void {
  if ((server.url ?? server.http) !== undefined) return;
  for (const key of urlKeys.filter((name) => name in spec))
    report([...path, key], noEffect(key), server.fetch ? "Remove it." : "Pass secrets to it in `env`.");
}

/** The `iss` of the users' tokens that may be exchanged. */
export function issuerFor({ users }: ConfigSpec["identity"], name: string | undefined): string | undefined {
  const entries = Object.entries(users).filter(([key]) => name === undefined || key === name);
  return entries.length === 1 ? entries[0]?.[1].issuer : undefined;
}

function checkIssuer(
  identity: ConfigSpec["identity"],
  { token_exchange }: CredentialSpec,
  path: Path,
  report: Report,
): void {
  if (!token_exchange || issuerFor(identity, token_exchange.issuer)) return;
  report(
    [...path, "token_exchange"],
    "It is not known whose users' tokens may go to this token endpoint.",
    suggest(
      token_exchange.issuer ?? "",
      Object.keys(identity.users),
      "Name an entry of `identity.users` in `issuer`.",
    ),
  );
}

function checkAuthorizer({ isolation }: ServerSpec, spec: CredentialSpec, path: Path, report: Report): void {
  const [first, second] = authorizersOf(spec);
  if (second) {
    const replaced = first === "headers" ? "the Authorization header" : `\`${first}\``;
    const replacer = second === "oauth" ? "A login" : `\`${second}\``;
    report([...path, second], `${replacer} would replace ${replaced}.`, "Remove one of the two.");
  }
  if (typeof spec.oauth === "object" && spec.oauth.per && isolation === "shared") {
    report(
      [...path, "oauth", "per"],
      "With `isolation: shared`, a session opened under one user's login would carry other users' calls.",
      "Remove `isolation`, or make it `user` or `run`.",
    );
  }
  if (spec.token_exchange && isolation !== undefined && isolation !== "run") {
    report(
      [...path, "token_exchange"],
      `With \`isolation: ${isolation}\`, a session opened with one run's token would carry other runs' calls.`,
      "Remove `isolation`, or make it `run`.",
    );
  }
}
