// What each kind of caller gets from each route; a foreign one belongs to another tenant.
// A route without a row here fails the tests.
import type { Scene } from "./scene.ts";

export const CALLERS = [
  "nobody",
  "forger",
  "agent",
  "otherAgent",
  "operator",
  "auditor",
  "approver",
  "foreignAgent",
  "foreignOperator",
  "foreignAuditor",
  "foreignApprover",
  "parent",
  "child",
  "otherRun",
  "ended",
] as const;

type Outcomes = Record<(typeof CALLERS)[number], number>;

interface Case {
  outcomes: Outcomes;
  /** Prepares the scene, and gives the body and path parameters. `run` and `grant` default to the parent's. */
  request?: (scene: Scene) => object | Promise<object>;
}

const all = (status: number) => Object.fromEntries(CALLERS.map((caller) => [caller, status])) as Outcomes;
const credentials = {
  ...all(403),
  nobody: 401,
  forger: 401,
  parent: 401,
  child: 401,
  otherRun: 401,
  ended: 401,
};
const agents = (agent: number, otherAgent = 404) => ({
  ...credentials,
  agent,
  otherAgent,
  foreignAgent: 404,
});
const operators = (operator: number, foreignOperator = 404) => ({
  ...credentials,
  operator,
  foreignOperator,
});
const tokens = { ...all(401), parent: 403, child: 403, otherRun: 403 };

export const CASES: Record<string, Case> = {
  "GET /healthz": { outcomes: all(200) },
  "GET /readyz": { outcomes: all(200) },
  "GET /.well-known/jwks.json": { outcomes: all(200) },
  "GET /.well-known/oauth-protected-resource/mcp/{agent}": {
    outcomes: all(200),
    request: () => ({ agent: "other" }),
  },
  "GET /openapi.json": { outcomes: all(200) },

  "POST /v1/runs": {
    outcomes: { ...agents(201, 201), foreignAgent: 403 },
    request: () => ({ body: { user: "ann" } }),
  },
  "GET /v1/runs/{run}": { outcomes: agents(200), request: (scene) => scene.park() },
  "DELETE /v1/runs/{run}": { outcomes: agents(204) },
  "POST /v1/runs/{run}/steps": { outcomes: agents(201), request: () => ({ body: { step: "work" } }) },
  "POST /v1/runs/{run}/renew": { outcomes: agents(201) },
  "GET /v1/runs/{run}/request-tool": { outcomes: agents(200) },
  "POST /v1/runs/{run}/requests": {
    outcomes: agents(201),
    request: () => ({ body: { step: "work", reason: "To go on." } }),
  },

  "GET /v1/plans": {
    outcomes: { ...credentials, approver: 200, foreignApprover: 200 },
    request: (scene) => scene.park(),
  },
  "POST /v1/plans/{plan}/signatures": {
    outcomes: { ...credentials, approver: 200, foreignApprover: 404 },
    request: (scene) => scene.sign(),
  },
  "GET /v1/plans/{plan}": {
    outcomes: { ...agents(200), approver: 200, foreignApprover: 404 },
    request: (scene) => scene.park(),
  },
  "POST /v1/plans/{plan}/confirm": {
    outcomes: agents(200),
    request: (scene) => scene.park().then(({ plan, hash }) => ({ plan, body: { hash } })),
  },
  "POST /v1/plans/{plan}/decline": {
    outcomes: agents(200),
    request: (scene) => scene.park().then(({ plan }) => ({ plan, body: { reason: "Too much." } })),
  },
  "DELETE /v1/plans/{plan}": { outcomes: agents(204), request: (scene) => scene.park() },

  "GET /v1/grants/{grant}/scope": { outcomes: { ...tokens, parent: 200 } },
  "POST /v1/grants/{grant}/delegations": {
    outcomes: { ...agents(201), parent: 201, child: 403, otherRun: 403 },
    request: () => ({ body: { objective: "Look", ttl: "1m", allow: { "shop.get": { args: { id: "A" } } } } }),
  },
  "POST /v1/grants/{grant}/artifact": {
    outcomes: { ...tokens, child: 201 },
    request: ({ child }) => ({ grant: child.grant, body: ["found"] }),
  },
  "GET /v1/grants/{grant}/artifact": {
    outcomes: { ...agents(200), parent: 200, child: 404, otherRun: 404 },
    request: (scene) => scene.finishedChild(),
  },

  "GET /v1/revocations": { outcomes: operators(200, 200), request: (scene) => scene.revoke() },
  "POST /v1/revocations": {
    outcomes: operators(201),
    request: ({ parent }) => ({ body: { kind: "run", id: parent.run } }),
  },
  "DELETE /v1/revocations/{kind}/{id}": { outcomes: operators(204), request: (scene) => scene.revoke() },
  "GET /v1/journal": { outcomes: { ...credentials, auditor: 200, foreignAuditor: 200 } },
  "GET /v1/journal/verification": { outcomes: { ...credentials, auditor: 200 } },
  "POST /v1/keys/rotate": {
    outcomes: operators(201, 403),
    request: () => ({ body: { compromised: false } }),
  },
};
