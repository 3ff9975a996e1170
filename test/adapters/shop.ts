import { connect } from "../../src/sdk/index.ts";
import { Fixture, serve, tool } from "../support/index.ts";

export const PHOTO = { type: "image", data: "aGk=", mimeType: "image/png" };

export const shop = new Fixture({
  tools: {
    get: tool({ id: "string" }),
    photo: tool({}, { result: { content: [PHOTO] } }),
    total: tool({}, { rawResult: '{"content":[],"structuredContent":{"cents":12345678901234567891}}' }),
    broken: tool({}, { error: { code: -32603, message: "The shelf is stuck." } }),
    note: tool({ text: "string" }),
    refund: tool({ amount: "number" }),
    close: tool(),
  },
});

export async function serveShop() {
  const server = await serve(`
version: 1
name: adapters
servers:
  shop:
    command: node
    args: ${shop.args}
    tools:
      get: { effect: read }
      photo: { effect: read }
      total: { effect: read }
      broken: { effect: read }
      note: { effect: write }
      refund: { effect: irreversible }
      close: { effect: irreversible }
roles: { support: [shop.*] }
users: { ann: { roles: [support] } }
budgets: { desk: { writes: { run: 20 } } }
agents:
  clerk:
    budget: desk
    inputs: [order]
    start: research
    steps:
      research:
        delegate: true
        allow: { shop.get: { args: { id: A } }, shop.photo: {}, shop.total: {}, shop.broken: {} }
        next: [settle]
      settle:
        allow: { shop.note: {}, shop.refund: { approval: confirm }, shop.close: {} }
`);
  const credential = await server.credential("clerk");
  return { server, connect: () => connect(server.url, { credential }) };
}

export const received = () =>
  shop.calls().map(({ name, arguments: args }) => [name, ...Object.values(args)].join(" "));

export async function refusalsOf({ project }, { id }) {
  return (await project.audit({ run: id })).flatMap(({ code }) => code ?? []);
}
