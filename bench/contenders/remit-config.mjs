export const AGENT = "bench";
export const USER = "tester";
export const STEPS = ["first", "second"];

// Every meter is counted, and none runs out.
const PLENTY = 1_000_000_000;

/** A configuration in which every call has an argument checked against an input, and is metered. */
export function remitConfig(upstream, tools) {
  const forEachTool = (entry) => Object.fromEntries(tools.map(entry));
  const step = (next) => ({
    allow: forEachTool(({ name }) => [
      `echo.${name}`,
      { args: { account: "$input.account" }, calls: PLENTY },
    ]),
    next: [next],
  });
  const [first, second] = STEPS;
  return {
    version: 1,
    name: "bench",
    servers: {
      echo: { ...upstream, tools: forEachTool(({ name, effect }) => [name, { effect }]) },
    },
    roles: { caller: ["echo.*"] },
    users: { [USER]: { roles: ["caller"], tenant: "acme" } },
    budgets: {
      bench: {
        writes: { run: PLENTY, hour: PLENTY },
        ...(upstream.url && { destinations: { [new URL(upstream.url).hostname]: { minute: PLENTY } } }),
      },
    },
    agents: {
      [AGENT]: {
        budget: "bench",
        inputs: ["account"],
        start: first,
        steps: { [first]: step(second), [second]: step(first) },
      },
    },
  };
}
