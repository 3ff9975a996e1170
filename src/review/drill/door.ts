/** The orchestrator, the agent, the operator and the approvers, as the HTTP door sees them. */
import { randomBytes } from "node:crypto";
import { currentKey, enrol, Signatory } from "../../broker/approvals/approver-keys.ts";
import { signDecision } from "../../broker/approvals/artifact.ts";
import { findPlan } from "../../broker/approvals/decide.ts";
import type { Principal } from "../../broker/tokens.ts";
import { maySign } from "../../model/approval.ts";
import { asArray, asObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../model/json.ts";
import { REFUSAL_KEY } from "../../model/refusal.ts";
import { MINUTE_MS } from "../../model/time.ts";
import type { ApproverKey } from "../../store/store.ts";
import { Inconclusive } from "./case.ts";
import type { Scratch } from "./scratch.ts";

export const OPERATOR: Principal = { role: "operator", name: "drill" };

export interface Answer {
  status: number;
  /** Set if it is a refusal, or any other error. */
  code?: string;
  message: string;
  body: JsonObject;
  decision?: string;
  plan?: string;
}

/** Making and unlocking a key is slow on purpose, so each approver keeps theirs from case to case. */
const approvers = new Map<string, { key: ApproverKey; signatory: Signatory }>();

export class Door {
  constructor(private readonly scratch: Scratch) {}

  credentialOf(principal: Principal): Promise<string> {
    return this.scratch.deployment.tokens.signCredential(principal, MINUTE_MS);
  }

  /** `bearer` is a token, or whoever gets a credential for this request. */
  async request(method: string, path: string, bearer: string | Principal, body?: object): Promise<Answer> {
    const token = typeof bearer === "string" ? bearer : await this.credentialOf(bearer);
    const response = await fetch(this.scratch.url + path, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: body && stringifyJson(body),
    });
    const reply = asObject(parseJson((await response.text()) || "{}"));
    const code = response.ok ? undefined : String(reply.code ?? `HTTP ${response.status}`);
    return { status: response.status, code, message: String(reply.detail ?? ""), body: reply };
  }

  async callTool(token: string, name: string, args: Json, meta: JsonObject): Promise<Answer> {
    const message = {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name, arguments: args, _meta: meta },
    };
    const { status, code: failure, body } = await this.request("POST", "/mcp", token, message);
    const [result, error] = [asObject(body.result), asObject(body.error)];
    const refusal = asObject(error.data ?? asObject(result._meta)[REFUSAL_KEY]) as Partial<Answer>;
    return {
      status,
      code: refusal.code ?? failure ?? (body.result && !result.isError ? undefined : "an error"),
      message: String(error.message ?? asObject(asArray(result.content)[0]).text ?? body.detail),
      body: result,
      decision: refusal.decision,
      plan: refusal.plan,
    };
  }

  /** Gives the plan every confirmation and signature that it needs. */
  async approve(id: string): Promise<void> {
    const { plans, policy } = this.scratch.deployment;
    const { rules, content, hash } = await findPlan(plans, id);
    const people = [
      ...Object.entries(policy.config.spec.users).map(([user, listed]) => ({ user, ...listed })),
      { user: content.user, tenant: content.tenant, roles: [] },
    ];
    const signers = new Set<string>();
    for (const rule of rules.filter(({ kind }) => kind === "signed")) {
      const able = people.filter((person) => maySign(rule, person, content)).slice(0, rule.count);
      if (able.length < rule.count)
        throw new Inconclusive("the file lists too few users who could approve it");
      for (const { user } of able) signers.add(user);
    }
    if (rules.some(({ kind }) => kind === "confirm"))
      await this.request("POST", `/v1/plans/${id}/confirm`, { role: "agent", name: content.agent }, { hash });
    for (const user of signers) {
      const signed = await signDecision(await this.#signatoryOf(user), hash, { verdict: "approve" });
      await this.request("POST", `/v1/plans/${id}/signatures`, { role: "approver", name: user }, { signed });
    }
  }

  async #signatoryOf(user: string): Promise<Signatory> {
    const store = this.scratch.deployment.site.state.store.approvers;
    const known = approvers.get(user);
    if (known) {
      const record = { kind: "approver", approver: user, key: known.key.id, by: OPERATOR.name } as const;
      if (!(await store.current(user))) await store.enrol(known.key, undefined, record);
      return known.signatory;
    }
    const passphrase = randomBytes(24).toString("hex");
    await enrol(store, user, passphrase, OPERATOR.name);
    const key = await currentKey(store, user);
    const signatory = await Signatory.unlock(key, passphrase);
    approvers.set(user, { key, signatory });
    return signatory;
  }
}
