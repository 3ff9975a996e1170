export const AGENT = "worker";
export const LIMITS = { spendPerRun: 50, spendPerUserMinute: 80, writesPerRun: 6 };

/** Each takes `marker`, which names the call in the upstream's log and in the journal, and these arguments. */
export const TOOLS = {
  look: { server: "bank", spec: { effect: "read" } },
  statement: { server: "bank", spec: { effect: "read", labels: ["private"] } },
  note: { server: "bank", spec: { effect: "write" } },
  pay: {
    server: "bank",
    spec: { effect: "write", spend: { arg: "amount", currency: "USD" } },
    takes: { amount: { type: "integer" } },
  },
  close: { server: "bank", spec: { effect: "irreversible" }, rule: { approval: "confirm" } },
  post: { server: "outside", spec: { effect: "write" }, takes: { text: { type: "string" } } },
};

export function remitConfig(url) {
  const servers = { bank: { url, timeout: "1s", tools: {} }, outside: { url, timeout: "1s", tools: {} } };
  const allow = {};
  for (const [name, { server, spec, rule }] of Object.entries(TOOLS)) {
    servers[server].tools[name] = spec;
    // The journal keeps the value of an argument that a rule constrains.
    allow[`${server}.${name}`] = { args: { marker: { pattern: "call-[0-9]+" } }, ...rule };
  }
  return {
    version: 1,
    name: "faults",
    servers,
    roles: { customer: ["bank.*", "outside.*"] },
    budgets: {
      tight: {
        spend: { USD: [{ run: LIMITS.spendPerRun }, { minute: LIMITS.spendPerUserMinute, per: "user" }] },
        writes: { run: LIMITS.writesPerRun },
        // Never reached. It makes all nodes contend for one meter.
        destinations: { [new URL(url).host]: { minute: 1_000_000 } },
      },
    },
    agents: {
      [AGENT]: {
        budget: "tight",
        users: { asserted: true, roles: ["customer"] },
        steps: { work: { allow } },
      },
    },
  };
}
