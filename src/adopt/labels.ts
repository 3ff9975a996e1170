/** The draft's labels: private data asks before it leaves, and untrusted content before it changes a file. */
import { labelOf } from "../config/label-references.ts";
import type { Declared } from "./classify.ts";
import type { Surveyed } from "./survey.ts";

export const LOCAL_HOSTS = ["localhost", "*.localhost", "127.0.0.1", "[::1]"];

const UNTRUSTED = "untrusted";

export interface Labelled extends Surveyed {
  labels?: string[];
  accepts?: string[];
}

export interface Labelling {
  servers: Labelled[];
  /** How each label that something carries is enforced. */
  labels: [name: string, spec: { guards: "outside" | "writes"; approval: "once" }][];
}

export function draftLabels(surveyed: Surveyed[]): Labelling {
  const carried = new Set(
    surveyed.flatMap((server) => [
      ...(server.profile ? [] : [ownLabel(server), UNTRUSTED]),
      ...server.tools.flatMap(({ spec }) => spec.labels ?? []),
    ]),
  );
  return {
    servers: surveyed.map((server) => labelServer(server, [...carried])),
    labels: [...carried].map((name) => [
      name,
      { guards: name === UNTRUSTED ? "writes" : "outside", approval: "once" },
    ]),
  };
}

/** An unknown server's data is taken to be private. Under a label of its own, it can go back there unasked. */
function ownLabel({ name }: Surveyed): string {
  return `from-${name}`.slice(0, 64);
}

function labelServer(server: Surveyed, carried: string[]): Labelled {
  if (!server.profile) {
    const labels = [ownLabel(server), UNTRUSTED];
    return { ...server, labels, accepts: labels };
  }
  // Other writes either ask anyway, or are harmless.
  const isGuarded = server.tools.some(({ approval }) => approval === UNTRUSTED);
  return {
    ...server,
    accepts: carried.includes(UNTRUSTED) && !isGuarded ? [UNTRUSTED] : undefined,
    tools: server.tools.map((tool) => labelTool(tool, carried, isGuarded)),
  };
}

function labelTool(tool: Declared, carried: string[], isServerGuarded: boolean): Declared {
  const { spec } = tool;
  const approval = tool.approval === UNTRUSTED && !carried.includes(UNTRUSTED) ? "once" : tool.approval;
  const local = spec.urls?.map((name) => [name, { host: LOCAL_HOSTS, optional: true }]);
  const args = local ? Object.fromEntries(local) : tool.harmless;
  const accepts = [
    ...(isServerGuarded && spec.effect !== "read" && approval !== UNTRUSTED ? [UNTRUSTED] : []),
    ...(args ? carried.filter((label) => label !== UNTRUSTED).map((label) => ({ label, args })) : []),
  ].filter((entry) => carried.includes(labelOf(entry)));
  return { ...tool, approval, spec: { ...spec, accepts: accepts.length > 0 ? accepts : undefined } };
}
