// The black-box harness. It drives the built command, so run `npm run build` first.
export * from "./approvers.ts";
export * from "./clients.ts";
export * from "./expectations.ts";
export * from "./peer.ts";
export * from "./project.ts";
export * from "./remit.ts";
export * from "./resources.ts";
export * from "./sub-agents.ts";
export * from "./talkers.ts";
export * from "./upstream.ts";
