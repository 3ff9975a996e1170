/**
 * What a server offers beside tools. Each is declared, named and granted like a read tool:
 * `docs.resource:docs://manual/*`, `docs.prompt:summarise`, `docs.ask:sampling`.
 */
import type { ServerSpec } from "./schema.ts";

export type OfferingKind = "tool" | "resource" | "prompt" | "ask";

export interface Offering {
  kind: OfferingKind;
  /** What follows `server.` in its id. */
  key: string;
  /** A tool's name; a URI or a prompt's name, or a prefix of those with `*`; or what the server may ask for. */
  name: string;
}

export function offeringsOf({ tools, resources, prompts, asks }: ServerSpec): Offering[] {
  const others = Object.entries({ resource: resources, prompt: prompts, ask: asks }) as [
    OfferingKind,
    string[],
  ][];
  return [
    ...Object.keys(tools).map((name): Offering => ({ kind: "tool", key: name, name })),
    ...others.flatMap(([kind, names]) => names.map((name) => ({ kind, key: `${kind}:${name}`, name }))),
  ];
}
