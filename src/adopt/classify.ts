/** What to declare about a tool: what its profile says, or else a guess from its annotations. */
import type { ConstraintSpec } from "../config/rule-schema.ts";
import type { Effect } from "../config/schema.ts";
import { compileSchema } from "../gateway/schema-compiler.ts";
import { asObject, type JsonObject, own } from "../model/json.ts";
import { Shape } from "../model/shape.ts";
import { messageOf, shorten } from "../model/text.ts";
import type { Profile } from "./profiles.ts";

export type Approval = "none" | "untrusted" | "once" | "confirm";

export interface Declared {
  name: string;
  spec: {
    effect: Effect;
    paths?: string[];
    urls?: string[];
    open_world?: true;
    labels?: string[];
    accepts?: (string | { label: string; args: object })[];
  };
  harmless?: Record<string, ConstraintSpec>;
  approval: Approval;
  remark?: string;
}

export interface Withheld {
  name: string;
  reason: string;
}

const USUAL_APPROVAL: Record<Effect, Approval> = { read: "none", write: "once", irreversible: "confirm" };
const PATH_LIKE = /^(?:\w*path|file|file_?name|dir|directory|folder)s?$/i;

export function classify(
  name: string,
  definition: JsonObject,
  profile: Profile | undefined,
): Declared | Withheld {
  const reason = own(profile?.withheld, name) ?? findFault(name, definition);
  if (reason) return { name, reason };
  const { names } = new Shape(asObject(definition.inputSchema));
  const known = own(profile?.tools, name);
  if (known) {
    // Other versions of the server lack some arguments.
    const present = (wanted: string[]): string[] | undefined => {
      const found = wanted.filter((argument) => names.includes(argument));
      return found.length > 0 ? found : undefined;
    };
    const spec = {
      effect: known.effect,
      paths: present(known.paths),
      urls: present(known.urls),
      open_world: known.open_world || undefined,
      labels: known.returns.length > 0 ? known.returns : undefined,
    };
    const harmless = Object.keys(known.harmless ?? {}).every((argument) => names.includes(argument))
      ? known.harmless
      : undefined;
    return { name, spec, harmless, approval: known.approval ?? USUAL_APPROVAL[known.effect] };
  }
  const { readOnlyHint, destructiveHint, openWorldHint } = asObject(definition.annotations);
  const effect =
    destructiveHint === true && readOnlyHint !== true
      ? "irreversible"
      : readOnlyHint === true
        ? "read"
        : "write";
  // Not declared unasked: Remit would make a path within a repository or a wiki into a local one.
  const paths = names.filter((argument) => PATH_LIKE.test(argument));
  const remarks = [
    profile && "not in the profile",
    paths.length > 0 && `for local files, add paths: [${paths.join(", ")}]`,
  ];
  return {
    name,
    spec: {
      effect,
      open_world: openWorldHint !== false || undefined,
      labels: profile && ["private", "untrusted"],
    },
    approval: USUAL_APPROVAL[effect],
    remark: remarks.filter(Boolean).join("; "),
  };
}

function findFault(name: string, definition: JsonObject): string | undefined {
  if (/^(?:__proto__|<<)$|^(?:resource|prompt|ask):|\*/.test(name)) return "rules cannot name it";
  try {
    compileSchema(asObject(definition.inputSchema));
    return undefined;
  } catch (error) {
    return `its schema cannot be checked (${shorten(messageOf(error), 100)})`;
  }
}
