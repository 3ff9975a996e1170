// A whole refund, with labels, a budget, a signature and a remote mail server in one configuration.
import { expect, test } from "vitest";
import {
  addApprovers,
  approve,
  expectAllowed,
  expectParked,
  expectRefused,
  Fixture,
  serve,
  tool,
} from "../support/index.ts";

const order = { id: "T-9", status: "lost", total: 80, card: "4000" };
const store = new Fixture({
  tools: {
    lookup: tool({ order: "string" }, { result: { content: [], structuredContent: order } }),
    repay: tool({ order: "string", sum: "number" }),
  },
});
const post = new Fixture({
  tools: { deliver: tool({ to: "string", text: "string", "cc?": "string", "bcc?": "string" }) },
});
const { url, host } = await post.listen();

const configuration = (accepts) => `
version: 1
name: returns
servers:
  store:
    command: node
    args: ${store.args}
    labels: [buyer]
    tools:
      lookup: { effect: read }
      repay: { effect: irreversible, spend: { arg: sum, currency: EUR } }
  post:
    url: ${url}
    headers: { Authorization: "Bearer \${POST_KEY}" }
    accepts: [${accepts}]
    tools: { deliver: { effect: irreversible, recipients: [to, cc] } }
roles: { desk: [store.*, post.deliver], treasury: [] }
users: { dee: { roles: [desk], tenant: north }, tom: { roles: [treasury], tenant: north } }
budgets:
  returns:
    spend: { EUR: { run: 90, day: 900 } }
    messages: { run: 2, hour: 20 }
    writes: { run: 4 }
    destinations: { "${host}": { minute: 30 } }
agents:
  returns:
    budget: returns
    inputs: [order, buyer]
    start: look
    steps:
      look:
        allow: { store.lookup: { args: { order: $input.order }, fields: [id, total], calls: 3 } }
        next: [close]
      close:
        allow:
          store.repay: { args: { order: $input.order, sum: { max: 90 } }, approval: { by: [treasury] } }
          post.deliver:
            args: { to: $input.buyer, cc: { domain: example.com, optional: true } }
            approval: none
`;
const LETTER = { to: "buyer@example.org", text: "T-9 is repaid." };

async function afterLookup(accepts) {
  const remit = await serve(configuration(accepts), { env: { POST_KEY: "key-of-the-post" } });
  const grant = await remit.startRun("returns", { user: "dee", inputs: { order: "T-9", buyer: LETTER.to } });
  const { structuredContent } = await expectAllowed(remit.call(grant, "store__lookup", { order: "T-9" }));
  expect(structuredContent).toEqual({ id: "T-9", total: 80 });
  return { remit, grant: await remit.enterStep(grant, "close") };
}

test("labelled data goes back to its server, and to a mail server that accepts it, within every other rule", async () => {
  const { remit, grant } = await afterLookup("buyer");
  await addApprovers(remit, "tom");
  const repay = () => remit.call(grant, "store__repay", { order: "T-9", sum: 80 });
  await approve(remit, await expectParked(repay(), store), "tom");
  await expectAllowed(repay());

  const deliver = (more) => remit.call(grant, "post__deliver", { ...LETTER, ...more });
  for (const more of [{ to: "eve@example.org" }, { cc: "eve@example.org" }, { bcc: "dee@example.com" }])
    await expectRefused(deliver(more), "argument_not_allowed", post);
  await expectAllowed(deliver({ cc: "dee@example.com" }));
  await expectRefused(deliver({}), "budget_exceeded", post);
});

test("without `accepts`, the mail is refused", async () => {
  const { remit, grant } = await afterLookup("");
  await expectRefused(remit.call(grant, "post__deliver", LETTER), "flow_denied", post);
});
