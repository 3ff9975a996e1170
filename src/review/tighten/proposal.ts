/** Turns cuts into files, and keeps only those that the permission diff proves narrower. */
import { readFileSync } from "node:fs";
import { Config } from "../../config/load.ts";
import { ConfigError } from "../../config/problems.ts";
import { YamlFile } from "../../config/yaml-file.ts";
import type { Policy } from "../../policy/policy.ts";
import { compare } from "../diff/compare.ts";
import { offlinePolicy } from "../offline.ts";
import type { Cut } from "./cuts.ts";
import { editYaml } from "./yaml-edits.ts";

export interface ChangedFile {
  path: string;
  before: string;
  after: string;
}

export class Proposal {
  cuts: Cut[] = [];
  files: ChangedFile[] = [];
  /** The configuration with `cuts` made. */
  policy: Policy;
  readonly withheld: { cut: Cut; why: string }[] = [];
  /** By name, with the line ends and the byte order mark that a patch must match. */
  readonly #texts: Map<string, string>;

  constructor(private readonly current: Policy) {
    this.policy = current;
    this.#texts = new Map(current.config.files.map(({ name, path }) => [name, readFileSync(path, "utf8")]));
  }

  /** Halves the cuts until it has found those that cannot be made. */
  add(cuts: Cut[]): this {
    const [first] = cuts;
    const why = first && this.#adopt([...this.cuts, ...cuts]);
    if (!first || why === undefined) return this;
    const half = cuts.length >> 1;
    if (half > 0) return this.add(cuts.slice(0, half)).add(cuts.slice(half));
    this.withheld.push({ cut: first, why });
    return this;
  }

  /** Returns why not, if the cuts give no sound and narrower configuration. */
  #adopt(cuts: Cut[]): string | undefined {
    const { config, pins } = this.current;
    try {
      const files = config.files.flatMap(({ name, path }) => {
        const edits = cuts
          .filter((cut) => config.placeOf(cut.path).file === name)
          .flatMap((cut) => cut.edits);
        const before = this.#texts.get(name) as string;
        return edits.length > 0 ? { path, before, after: editYaml(before, edits) } : [];
      });
      const known = [...config.files, ...config.policyFiles];
      const read = (path: string): string | undefined =>
        files.find((file) => file.path === path)?.after ?? known.find((file) => file.path === path)?.text;
      const { path, name } = config.main;
      const policy = offlinePolicy(new Config(new YamlFile(path, name, read(path) as string), read), pins);
      const widening = compare(this.current, policy).find(({ direction }) => direction === "widens");
      if (widening) return `It would count as widening. ${widening.message}`;
      Object.assign(this, { cuts, files, policy });
      return undefined;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return error.problems[0]?.cause ?? error.message;
    }
  }
}
