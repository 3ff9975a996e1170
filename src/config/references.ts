/** What can be checked without asking a server: every name refers to something, and keys fit together. */

import { listOf } from "../model/json.ts";
import { checkAssertions } from "./assertion-references.ts";
import { checkAudiences } from "./audiences.ts";
import { checkCredentials } from "./credential-references.ts";
import { checkHttp } from "./http-references.ts";
import { checkIdentity } from "./identity-references.ts";
import { checkLabels } from "./label-references.ts";
import { checkObjects } from "./object-references.ts";
import { checkApprovers, checkPreview } from "./plan-references.ts";
import { checkPostgres } from "./postgres-references.ts";
import { type Path, type Report, suggest } from "./problems.ts";
import type { ApprovalSpec } from "./rule-schema.ts";
import type { AgentSpec, ConfigSpec, ServerSpec, SpendSpec } from "./schema.ts";
import { checkToolPattern, declaredTools } from "./tool-patterns.ts";

type NeedName = (kind: string, name: string, known: object, path: Path) => void;

export function checkReferences(spec: ConfigSpec, report: Report): void {
  const declared = declaredTools(spec);
  const need: NeedName = (kind, name, known, path) => {
    if (Object.hasOwn(known, name)) return;
    report(
      path,
      `There is no ${kind} "${name}".`,
      suggest(name, Object.keys(known), `Define it under \`${kind}s\`.`),
    );
  };
  const needRoles = (roles: string[] | undefined, path: Path): void => {
    for (const [index, role] of (roles ?? []).entries()) need("role", role, spec.roles, [...path, index]);
  };

  const checkApproval = (approval: ApprovalSpec | undefined, path: Path): void => {
    if (typeof approval !== "object") return;
    needRoles(approval.by, [...path, "by"]);
    checkApprovers(approval, path, report);
    if (path.at(-1) !== "approval" || path[0] === "labels" || path[2] === "screen") {
      for (const key of ["above", "standing"] as const)
        if (approval[key] !== undefined)
          report([...path, key], `\`${key}\` has no meaning here.`, "Remove it.");
    }
  };

  checkCredentials(spec, report);
  checkObjects(spec, report);
  checkAssertions(spec, declared, report);
  checkLabels(spec, report);
  checkAudiences(spec, report);
  checkIdentity(spec, needRoles, report);
  for (const [name, { approval }] of Object.entries(spec.labels))
    checkApproval(approval, ["labels", name, "approval"]);
  for (const [name, server] of Object.entries(spec.servers)) checkServer(server, ["servers", name], report);
  for (const [name, patterns] of Object.entries(spec.roles)) {
    for (const [index, pattern] of patterns.entries())
      checkToolPattern(pattern, declared, ["roles", name, index], report);
  }
  for (const [name, user] of Object.entries(spec.users)) needRoles(user.roles, ["users", name, "roles"]);
  for (const [name, agent] of Object.entries(spec.agents)) {
    const path = ["agents", name];
    if (agent.budget !== undefined) need("budget", agent.budget, spec.budgets, [...path, "budget"]);
    needRoles(agent.users?.roles, [...path, "users", "roles"]);
    checkWorkflow(agent, path, need, report);
    for (const [index, pattern] of (agent.screen.tools ?? []).entries())
      checkToolPattern(pattern, declared, [...path, "screen", "tools", index], report);
    checkApproval(agent.screen.reviewer?.approval, [...path, "screen", "reviewer", "approval"]);
    for (const [step, { allow }] of Object.entries(agent.steps)) {
      for (const [pattern, { approval, flow, new_recipients }] of Object.entries(allow)) {
        const rulePath = [...path, "steps", step, "allow", pattern];
        checkToolPattern(pattern, declared, rulePath, report);
        for (const [key, written] of Object.entries({ approval, flow, new_recipients }))
          checkApproval(written, [...rulePath, key]);
      }
    }
  }
}

function checkWorkflow(agent: AgentSpec, path: Path, need: NeedName, report: Report): void {
  const steps = Object.keys(agent.steps);
  if (steps.length === 0)
    report([...path, "steps"], "An agent needs a step.", "Add one, with what it may `allow`.");
  else if (agent.start !== undefined) need("step", agent.start, agent.steps, [...path, "start"]);
  else if (steps.length > 1)
    report(path, "This agent has several steps and no first one.", `Add \`start: ${steps[0]}\`.`);
  for (const [step, { next }] of Object.entries(agent.steps)) {
    for (const [index, name] of next.entries())
      need("step", name, agent.steps, [...path, "steps", step, "next", index]);
  }
}

function checkServer(server: ServerSpec, path: Path, report: Report): void {
  const kinds = [server.command, server.url, server.postgres, server.http, server.fetch, server.functions];
  if (kinds.filter((kind) => kind !== undefined).length !== 1) {
    report(
      path,
      "A server needs either `command` or `url`, or `postgres`, `http`, `fetch` or `functions: true`.",
      "Give exactly one of them.",
    );
    return;
  }
  checkPostgres(server, path, report);
  checkHttp(server, path, report);
  const hasOwnCheck = (server.postgres ?? server.http ?? server.fetch) !== undefined;
  const misplaced = server.functions
    ? (["args", "cwd", "headers", "oauth", "isolation", "resources", "prompts", "asks"] as const)
    : server.url === undefined
      ? (["headers", "oauth"] as const)
      : (["args", "env", "cwd"] as const);
  for (const key of misplaced.filter(
    (name) =>
      !hasOwnCheck && server[name] !== undefined && (!server.functions || String(server[name]) !== ""),
  )) {
    const fix = server.functions
      ? "Remove it."
      : server.url === undefined
        ? "Pass secrets to a command in `env`."
        : "Pass secrets to a URL in `headers`.";
    report([...path, key], `\`${key}\` has no effect on this kind of server.`, fix);
  }
  for (const [name, tool] of Object.entries(server.tools)) {
    const toolPath = [...path, "tools", name];
    if (name.includes("*"))
      report(toolPath, "Tools are declared one by one.", "Name each tool, with its effect.");
    for (const spend of listOf(tool.spend ?? [])) checkSpend(spend, [...toolPath, "spend"], report);
    checkPreview(server, tool, toolPath, report);
  }
}

function checkSpend(spend: SpendSpec, path: Path, report: Report): void {
  const needOne = (...keys: (keyof SpendSpec)[]): void => {
    if (keys.filter((key) => spend[key] !== undefined).length === 1) return;
    report(
      path,
      `\`spend\` needs exactly one of ${keys.join(", ")}.`,
      "Write, for example, { arg: amount, currency: USD }.",
    );
  };
  needOne("arg", "amount", "preview");
  needOne("currency", "currency_arg");
}
