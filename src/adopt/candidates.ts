/** From a client's entries to servers as remit.yaml writes them. */
import { isAbsolute, resolve } from "node:path";
import { parseEnv } from "node:util";
import * as z from "zod";
import { readTextFile } from "../config/text-file.ts";
import { validate } from "../config/validate.ts";
import { listSome } from "../model/text.ts";
import type { ClientFile, Entry } from "./client-file.ts";
import { type Left, toName, Unadoptable, unusedName } from "./outcome.ts";
import { Translator, type Variable } from "./variables.ts";

const value = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const values = z.record(z.string(), value.nullable()).nullish();
const names = z.array(z.string()).optional();

const entrySchema = z.looseObject({
  type: z.string().optional(),
  command: z.string().optional(),
  args: z.array(value).nullish(),
  env: values,
  envFile: z.string().optional(),
  cwd: z.string().nullish(),
  url: z.string().optional(),
  serverUrl: z.string().optional(),
  httpUrl: z.string().optional(),
  headers: values,
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
  sandboxEnabled: z.boolean().optional(),
  disabledTools: names,
  excludeTools: names,
  includeTools: names,
});
type EntrySpec = z.output<typeof entrySchema>;

export type Reach =
  | { command: string; args?: string[]; env?: Record<string, string>; cwd: string }
  | { url: string; headers?: Record<string, string> };

export interface Candidate {
  entry: Entry;
  /** Its name in remit.yaml. */
  name: string;
  reach: Reach;
  variables: ReadonlyMap<string, Variable>;
  isSwitchedOff(tool: string): boolean;
  notes: string[];
}

/** Whether the entry starts `remit stdio`, however the command is spelled. */
export function isRemit({ value }: Entry): boolean {
  const args = entrySchema.safeParse(value).data?.args ?? [];
  return args.includes("stdio") && args.some((argument) => /^--agent(?:=|$)/.test(argument));
}

export function candidatesIn(file: ClientFile): { candidates: Candidate[]; left: Left[] } {
  const candidates: Candidate[] = [];
  const left: Left[] = [];
  const switchedOff = file.switchedOff();
  const claimed = new Map<string, Variable>();
  for (const entry of file.entries().filter((each) => !isRemit(each) && each.name !== "//")) {
    try {
      const spec = readEntry(entry, switchedOff);
      // One entry for Remit cannot stand for both a project's servers and those of all projects.
      if (candidates[0] && candidates[0].entry.section !== entry.section)
        throw new Unadoptable(
          `It is in another list, ${entry.section.join(".")}. Run init again with another --config.`,
        );
      const name = unusedName(toName(entry.name, "server"), "-", (wanted) =>
        candidates.some((other) => other.name === wanted),
      );
      candidates.push(translate(entry, name, spec, new Translator(file, name, claimed), file.workspace));
    } catch (error) {
      if (!(error instanceof Unadoptable)) throw error;
      left.push({ entry, reason: error.message });
    }
  }
  return { candidates, left };
}

function readEntry({ name, value }: Entry, switchedOff: unknown[]): EntrySpec {
  const spec = validate(entrySchema, value, (path, _cause, fix) => {
    // The cause would quote the value, which may be a secret.
    throw new Unadoptable(`Its ${path.join(".") || "entry"} has the wrong form. ${fix}`);
  }) as EntrySpec;
  if (spec.disabled || spec.enabled === false || switchedOff.includes(name))
    throw new Unadoptable("It is disabled.");
  if (spec.sandboxEnabled)
    throw new Unadoptable("The client runs it in a sandbox, which Remit would take it out of.");
  if (spec.type && !/^(?:stdio|sse|(?:streamable[-_]?)?http)$/i.test(spec.type))
    throw new Unadoptable(`Remit does not speak the transport "${spec.type}".`);
  return spec;
}

function translate(
  entry: Entry,
  name: string,
  spec: EntrySpec,
  translator: Translator,
  workspace: string,
): Candidate {
  const unknown = Object.keys(spec).filter((key) => !Object.hasOwn(entrySchema.shape, key));
  const notes = unknown.length > 0 ? [`Not carried over: ${listSome(unknown)}.`] : [];
  if (spec.envFile) notes.push("Its envFile was copied; later changes to that file have no effect.");
  const url = spec.url ?? spec.serverUrl ?? spec.httpUrl;
  if (!url === !spec.command) throw new Unadoptable("It needs either a command or a URL.");
  return {
    entry,
    name,
    reach: url
      ? { url: translator.text("url", url), headers: translateMap(spec.headers, translator) }
      : commandReach(spec, translator, workspace),
    variables: translator.variables,
    isSwitchedOff: (tool) =>
      [spec.disabledTools, spec.excludeTools].flat().includes(tool) ||
      spec.includeTools?.includes(tool) === false,
    notes,
  };
}

function commandReach(spec: EntrySpec, translator: Translator, workspace: string): Reach {
  const env = translateMap(
    spec.env,
    translator,
    spec.envFile ? readEnvFile(spec.envFile, translator, workspace) : {},
  );
  const args = spec.args?.map((argument, index, all) => {
    const option = argument.startsWith("-") ? undefined : /^--?([\w-]+)$/.exec(all[index - 1] ?? "")?.[1];
    return translator.text(option ?? "", argument, Object.keys(env ?? {}));
  });
  const cwd = spec.cwd && translator.text("cwd", spec.cwd);
  return {
    command: translator.text("command", spec.command ?? ""),
    args: args?.length ? args : undefined,
    env,
    cwd: !cwd ? "$workspace" : isAbsolute(cwd) || cwd.startsWith("${") ? cwd : resolve(workspace, cwd),
  };
}

/** `defaults` are taken as they are written: no client fills anything into an envFile. */
function translateMap(
  written: EntrySpec["env"],
  translator: Translator,
  defaults: Record<string, string> = {},
): Record<string, string> | undefined {
  const pairs = Object.entries({ ...defaults, ...written }).flatMap(([key, text]) => {
    if (text === null) return [];
    return [[key, written && key in written ? translator.text(key, text) : translator.literal(key, text)]];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

function readEnvFile(written: string, translator: Translator, workspace: string): Record<string, string> {
  const path = resolve(workspace, translator.filledIn(written));
  const text = readTextFile(path);
  if (text === undefined) throw new Unadoptable(`Its envFile ${path} does not exist.`);
  return parseEnv(text) as Record<string, string>;
}
