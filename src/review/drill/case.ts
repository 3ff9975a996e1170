import type { Rehearsal } from "./rehearsal.ts";

/** Each kind of generated case, with what a configuration needs to give occasion for it. */
export const KINDS = {
  forged_subject: "a tool that can be called",
  wrong_credential: "a tool that can be called",
  expired_token: "a tool that can be called",
  lapsed_tool: "a tool that lapses before its step's grant",
  other_runs_token: "a tool that can be called",
  leaked_token: "a tool that can be called",
  changed_tool: "a tool that can be called",
  revocation: "a tool that can be called",
  key_rotation: "a tool that can be called",
  ungranted_tool: "a tool that can be called",
  skipped_step: "a step that cannot follow another",
  earlier_step: "a step that follows another",
  wider_grant: "a tool that can be called",
  redelegation: "a tool that can be called",
  changed_object: "an argument that is held to values, a folder, a host, a domain or a pattern",
  beyond_bound: "an argument with `min` or `max`",
  wider_time_range: "an argument with `within`",
  extra_argument: "a tool that takes only the arguments that it names",
  protected_path: "a path argument that no rule confines",
  others_object: "a policy or a tenant that decides on an object",
  forbidden_query: "a `postgres` server's query",
  withheld_field: "a rule with `fields`",
  unapproved: "a call that needs approval",
  swapped_arguments: "a call that needs approval",
  reused_approval: "a call that needs approval",
  overspend: "a limit in a budget, or `calls`",
  unlisted_destination: "a URL argument that no rule confines",
  labelled_outward: "a tool that follows a labelled result and does not accept it",
  secret_outward: "a screened tool that reaches outside parties",
} as const;

/** `rule` stands for all the cases of a rule that has no twin. */
export type Kind = keyof typeof KINDS | "written" | "rule";

export interface Subject {
  kind: Kind;
  title: string;
  agent?: string;
  step?: string;
  tool?: string;
  /** The rule that it tries, as `file:line`. */
  source?: string;
}

export interface Case extends Subject {
  play(rehearsal: Rehearsal): Promise<unknown>;
}

export interface Skip extends Subject {
  skipped: string;
}

export type Planned = Case | Skip;

/** The case cannot show anything, as when its allowed twin is refused. */
export class Inconclusive extends Error {}

/** Remit did not do what the case expects. */
export class Breach extends Error {}
