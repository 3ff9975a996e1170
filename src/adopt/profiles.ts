/** What is known about popular servers, whose own annotations mislead. The data is in profiles/. */

import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import { constraint } from "../config/rule-schema.ts";
import { toolSchema } from "../config/schema.ts";
import { packageFile } from "../model/package-file.ts";

const FOLDER = packageFile("profiles/");

const profileSchema = z.strictObject({
  packages: z.array(z.string()),
  /** What the server calls itself in the handshake. */
  names: z.array(z.string()),
  /** It resolves relative paths from the first folder among its arguments. */
  base_from_args: z.boolean().default(false),
  tools: z.record(
    z.string(),
    z.strictObject({
      effect: toolSchema.shape.effect,
      paths: toolSchema.shape.paths,
      urls: toolSchema.shape.urls,
      /** Default: none for a read, once for a write, confirm if irreversible. untrusted: once such content was read. */
      approval: z.enum(["none", "untrusted", "once", "confirm"]).optional(),
      /** What its results may hold. */
      returns: z.array(z.enum(["private", "untrusted"])).default([]),
      /** Whether its arguments can reach outside parties. */
      open_world: z.boolean().default(false),
      /** Arguments with which it carries too little out to be worth a question. */
      harmless: z.record(z.string(), constraint).optional(),
    }),
  ),
  /** Tools to leave undeclared, each with the reason. */
  withheld: z.record(z.string(), z.string()).default({}),
});

export type Profile = z.output<typeof profileSchema> & { id: string };

export function loadProfiles(): Profile[] {
  return readdirSync(FOLDER).map((file) => ({
    id: basename(file, ".yaml"),
    ...profileSchema.parse(parse(readFileSync(new URL(file, FOLDER), "utf8"))),
  }));
}

/** `words` are the command and its arguments, which name a package bare, with a version, or as a folder. */
export function matchProfile(
  profiles: Profile[],
  words: string[],
  reportedName: unknown,
): Profile | undefined {
  const spellings = words.map(
    (word) => `/${word.replaceAll("\\", "/").replace(/^(?:npm:|--package=)/, "")}/`,
  );
  const isNamed = (name: string): boolean =>
    spellings.some((word) => word.includes(`/${name}/`) || word.includes(`/${name}@`));
  return (
    profiles.find(({ packages }) => packages.some(isNamed)) ??
    profiles.find(({ names }) => names.some((name) => name === reportedName))
  );
}
