import { beforeAll, describe, expect, test } from "vitest";
import {
  expectAllowed,
  expectProblem,
  expectRefused,
  expectUnauthorized,
  type Remit,
} from "../support/index.ts";
import { helpdeskUpstreams, ORDER, serveHelpdesk, startRefund } from "./helpdesk.ts";

const { shop, wiki } = helpdeskUpstreams();
let remit: Remit;

beforeAll(async () => {
  remit = await serveHelpdesk({ shop, wiki });
});

const getOrder = (grant) => remit.call(grant, "shop__get_order", ORDER);
const search = (grant) => remit.call(grant, "wiki__search", { query: "x" });
const askToRenew = ({ run }) => remit.asAgent("refunds", `POST /v1/runs/${run}/renew`);

async function operate(route, body) {
  const reply = await remit.asOperator(route, body);
  expect(reply.status, reply.text).toBeLessThan(300);
}

const commandLine = {
  door: "the command line",
  revoke: (kind, id) => remit.project.succeed("revoke", kind, id),
  restore: (kind, id) => remit.project.succeed("restore", kind, id),
};
const api = {
  door: "the API",
  revoke: (kind, id) => operate("POST /v1/revocations", { kind, id }),
  restore: (kind, id) => operate(`DELETE /v1/revocations/${kind}/${id}`),
};

async function expectRecorded(grant, code) {
  const records = await remit.project.audit({ grant: grant.grant, code });
  expect(records).toMatchObject([{ kind: "call", run: grant.run, grant: grant.grant, code }]);
}

describe.each([commandLine, api])("through $door", ({ revoke, restore }) => {
  test.each(["grant", "run", "budget", "agent", "user"])(
    "revoking a %s refuses the very next call; restoring allows new grants and revives none",
    async (kind) => {
      const grant = await startRefund(remit);
      const unused = await remit.startRun("librarian", { user: "ben" });
      const id = { budget: "helpdesk", user: "ana", ...grant }[kind];
      await expectAllowed(getOrder(grant));

      await revoke(kind, id);
      try {
        await expectUnauthorized(getOrder(grant), shop);
        await expectRecorded(grant, "grant_ended");
        await expectUnauthorized(remit.rpc(grant, "tools/list"), shop);
        await expectProblem(askToRenew(grant), 403);
        await expectAllowed(search(unused));
      } finally {
        await restore(kind, id);
      }

      await expectUnauthorized(getOrder(grant), shop);
      await expectAllowed(getOrder(await remit.renew(grant)));
    },
  );

  test("revoking a server refuses its tools and leaves the grant's others working", async () => {
    const grant = await startRefund(remit);
    await expectAllowed(getOrder(grant));

    await revoke("server", "shop");
    try {
      await expectRefused(getOrder(grant), "server_revoked", shop);
      await expectRecorded(grant, "server_revoked");
      await expectAllowed(search(grant));
      expect(Object.keys(await remit.tools(grant)).sort()).toEqual(["wiki__broken", "wiki__search"]);
    } finally {
      await restore("server", "shop");
    }

    await expectRefused(getOrder(grant), "server_revoked", shop);
    await expectAllowed(getOrder(await remit.renew(grant)));
  });
});

test.each([
  ["budget", "helpdesk"],
  ["agent", "refunds"],
  ["user", "ana"],
])("while a %s is revoked it is listed as such, and no run starts", async (kind, id) => {
  await api.revoke(kind, id);
  try {
    expect((await remit.asOperator("GET /v1/revocations")).text).toContain(id);
    const body = { user: "ana", inputs: { order: "A-17" } };
    await expectProblem(remit.asAgent("refunds", "POST /v1/runs", body), 403);
  } finally {
    await api.restore(kind, id);
  }
  expect((await remit.asOperator("GET /v1/revocations")).text).not.toContain(id);
});

test("among busy callers, no call that starts after the revocation returns is admitted", async () => {
  const grant = await startRefund(remit);
  await expectAllowed(getOrder(grant));
  let phase = "before";
  async function keepCalling() {
    for (let sentAfter = 0; sentAfter < 5; ) {
      if (phase === "after") sentAfter++;
      await remit.call(grant, "shop__get_order", { ...ORDER, comment: phase });
    }
  }
  const callers = Promise.all(Array.from({ length: 4 }, keepCalling));
  await commandLine.revoke("run", grant.run).finally(() => {
    phase = "after";
  });
  await callers;
  const comments = new Set(shop.calls().map((call) => call.arguments.comment));
  expect(comments).toEqual(new Set([undefined, "before"]));
});

test("revocations and restorations are in the journal", async () => {
  const { run } = await startRefund(remit);
  await api.revoke("run", run);
  await api.restore("run", run);
  const kinds = (await remit.project.audit({ run })).map(({ kind }) => kind);
  expect(kinds).toEqual(["grant", "revocation", "restoration"]);
});

test("an agent's credential can neither revoke nor restore", async () => {
  const grant = await startRefund(remit);
  const revoking = await remit.asAgent("refunds", "POST /v1/revocations", { kind: "user", id: "ana" });
  expect([401, 403]).toContain(revoking.status);
  await expectAllowed(getOrder(grant));

  await api.revoke("run", grant.run);
  const restoring = await remit.asAgent("refunds", `DELETE /v1/revocations/run/${grant.run}`);
  expect([401, 403]).toContain(restoring.status);
  await expectProblem(askToRenew(grant), 403);
});

test.each(["grant", "run", "agent", "server", "budget"])(
  "a mistyped %s is reported, not taken for a revocation",
  async (kind) => {
    const { status, stderr } = await remit.project.cli("revoke", kind, "no-such-thing");
    expect(status).not.toBe(0);
    expect(stderr).toContain("no-such-thing");
  },
);
