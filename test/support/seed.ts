import fc from "fast-check";

// A fixed seed makes a failure repeatable; SEED=n explores other inputs.
fc.configureGlobal({ seed: Number(process.env.SEED ?? 20260728) });
