import type { KeySource } from "./identity-schema.ts";
import type { Path, Report } from "./problems.ts";
import type { ConfigSpec } from "./schema.ts";

export function checkIdentity(
  { identity, agents }: ConfigSpec,
  needRoles: (roles: string[], path: Path) => void,
  report: Report,
): void {
  const checkKeys = ({ jwks, keys }: Omit<KeySource, "issuer">, path: Path): void => {
    if (jwks && keys) report([...path, "keys"], "`jwks` and `keys` both give the keys.", "Keep one.");
  };
  const issuers = Object.entries(identity.users);
  for (const [index, [name, spec]] of issuers.entries()) {
    const path = ["identity", "users", name];
    const earlier = issuers.slice(0, index).map(([, other]) => other);
    checkKeys(spec, path);
    needRoles(spec.default_roles, [...path, "default_roles"]);
    for (const [group, roles] of Object.entries(spec.roles)) needRoles(roles, [...path, "roles", group]);
    if (earlier.some(({ issuer }) => issuer === spec.issuer))
      report([...path, "issuer"], "This issuer is listed twice.", "Merge the two entries.");
    if (!spec.prefix && earlier.some(({ prefix }) => !prefix))
      report(
        [...path, "prefix"],
        "Two issuers' users could have one name.",
        "Only one may go without a prefix.",
      );
    if (spec.tenant && spec.claims.tenant)
      report([...path, "tenant"], "`tenant` and `claims.tenant` both give the tenant.", "Keep one.");
    if (!spec.claims.roles && (spec.rights || Object.keys(spec.roles).length > 0))
      report(
        path,
        "No claim is named that holds the roles.",
        "Add, for example, `claims: { roles: groups }`.",
      );
    if (spec.rights?.audience === spec.audience) {
      report(
        [...path, "rights", "audience"],
        "An orchestrator could use its users' tokens for their rights.",
        "Give the rights an audience of their own.",
      );
    }
  }
  for (const [name, { orchestrator, remote }] of Object.entries(agents)) {
    const path = ["agents", name];
    if (remote && issuers.length === 0)
      report(
        [...path, "remote"],
        "Remote clients have nowhere to log in.",
        "Add an issuer under `identity.users`.",
      );
    checkKeys(orchestrator ?? {}, [...path, "orchestrator"]);
    for (const [index, workload] of (orchestrator?.workloads ?? []).entries())
      checkKeys(workload, [...path, "orchestrator", "workloads", index]);
  }
}
