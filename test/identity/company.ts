// One deployment that trusts a provider and a partner for users, and a cluster for orchestrators.
import { onTestFinished, vi } from "vitest";
import { Deployment } from "../../src/deployment/deployment.ts";
import { Fixture, serve, tool } from "../support/index.ts";
import { signer, startBareIssuer, startProvider } from "./issuers.ts";

export const ADMIN = "https://remit.example.com/admin";

export async function startCompany() {
  const [corp, partner, cluster, shaky, keyHolder] = await Promise.all([
    startProvider(),
    startBareIssuer(),
    startBareIssuer(),
    startBareIssuer(),
    signer("clerk", "ES256"),
  ]);
  const shop = new Fixture({
    tools: { get: tool(), note: tool(), refund: tool(), leak: tool({}, { leak: true }) },
  });
  const { url, host } = await shop.listen();
  const yaml = `
version: 1
name: company
identity:
  users:
    corp:
      issuer: ${corp.origin}
      audience: portal
      claims: { roles: groups, tenant: org, attributes: { department: dept } }
      roles: { Support: [support], Readers: [reader] }
      rights: { audience: "${ADMIN}", auditor: [Audit], operator: [Ops] }
    partner:
      issuer: ${partner.origin}
      jwks: ${partner.origin}/keys
      audience: portal
      prefix: false
      hold: 1h
      claims: { roles: [realm, roles] }
      roles: { staff: [reader] }
    shaky: { issuer: "${shaky.origin}", audience: portal, claims: { user: email } }
policies: { user: [users.cedar] }
servers:
  shop:
    url: ${url}
    tools: { get: { effect: read }, leak: { effect: read }, note: { effect: write }, refund: { effect: irreversible } }
roles: { support: [shop.*], reader: [shop.get] }
users: { lee: { roles: [support] } }
budgets: { desk: { writes: { run: 50 }, destinations: { "${host}": { minute: 1000 } } } }
agents:
  clerk:
    budget: desk
    remote: { scopes: [tools] }
    orchestrator:
      keys: [${JSON.stringify(keyHolder.jwk)}]
      workloads:
        - { issuer: "${cluster.origin}", subject: "system:serviceaccount:desk:clerk" }
        - { issuer: "${cluster.origin}", subject: "repo:acme/desk:*", claims: { ref: refs/heads/main }, tenant: acme }
        - { issuer: "${cluster.origin}", subject: "spiffe://acme/both" }
    start: work
    steps:
      work: { delegate: true, allow: { shop.get: {}, shop.leak: {}, shop.note: {} }, next: [settle] }
      settle: { ask: false, allow: { shop.refund: { approval: confirm } } }
  kiosk:
    budget: desk
    remote: true
    users: { asserted: true, roles: [reader] }
    orchestrator: { workloads: [{ issuer: "${cluster.origin}", subject: "spiffe://acme/both" }] }
    steps: { work: { allow: { shop.get: {} } } }
  backstage:
    budget: desk
    steps: { work: { allow: { shop.get: {} } } }
`;
  const cedar = `permit (principal, action, resource);
forbid (principal, action == Action::"shop.note", resource) unless { principal.department == "returns" };`;
  const remit = await serve(yaml, { files: { "users.cedar": cedar } });
  return { remit, shop, corp, partner, cluster, shaky, keyHolder };
}

/** A further node on the same store, inside the test's process. */
export async function openNode({ remit: { project, url } }: Company) {
  for (const name of ["REMIT_DATABASE_URL", "REMIT_MASTER_KEY"]) vi.stubEnv(name, project.env[name]);
  const node = await Deployment.open({ config: project.path("remit.yaml"), state: project.state });
  onTestFinished(() => node.close().finally(vi.unstubAllEnvs));
  return Object.assign(node, { url });
}

export type Company = Awaited<ReturnType<typeof startCompany>>;
