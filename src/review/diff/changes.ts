import type { Path } from "../../config/problems.ts";
import { dottedPath } from "../../config/validate.ts";
import { matchesName } from "../../gateway/resources.ts";
import { canonicalJson } from "../../model/json.ts";
import type { Policy } from "../../policy/policy.ts";

export interface Change {
  direction: "widens" | "narrows";
  message: string;
  /** `file:line` in the new version, or the nearest line where something was removed. */
  source: string;
  /** It is counted as widening only because nothing shows it to be narrower. */
  unproven?: true;
}

/** Two versions, and the changes found between them so far. */
export class Comparison {
  readonly changes: Change[] = [];

  constructor(
    readonly before: Policy,
    readonly after: Policy,
  ) {}

  note(widens: boolean, path: Path, message: string): void {
    this.changes.push({
      direction: widens ? "widens" : "narrows",
      message,
      source: this.after.config.sourceOf(path),
    });
  }

  unproven(path: Path, message: string): void {
    this.changes.push({
      direction: "widens",
      unproven: true,
      message: `${message} That cannot be shown to be narrower.`,
      source: this.after.config.sourceOf(path),
    });
  }

  /** Notes what a set gained and what it lost. Gaining widens, unless the members are restrictions. */
  sets(
    before: Iterable<string>,
    after: Iterable<string>,
    path: Path,
    say: (members: string[], gained: boolean) => string,
    restrict = false,
  ): void {
    const [old, now] = [new Set(before), new Set(after)];
    const gained = [...now].filter((member) => !old.has(member));
    const lost = [...old].filter((member) => !now.has(member));
    if (gained.length > 0) this.note(!restrict, path, say(gained, true));
    if (lost.length > 0) this.note(restrict, path, say(lost, false));
  }

  /** The most specific granted resource or prompt decides, so to lose one is to fall under a wider one's rule. */
  heirs(lost: Iterable<string>, kept: (id: string) => boolean, path: Path): void {
    for (const id of lost) {
      const gone = this.before.catalog.tools.get(id);
      if (!gone || gone.kind === "tool") continue;
      const heir = this.after.catalog.others.find(
        (other) =>
          other.id !== id && other.kind === gone.kind && kept(other.id) && matchesName(other, gone.name),
      );
      if (heir) this.unproven(path, `What ${id} covered now falls under ${heir.id}.`);
    }
  }

  /** Any key that no other comparison has `judged` widens if it differs. Values are not shown: they may be secrets. */
  rest(before: object, after: object, judged: readonly string[], path: Path): void {
    const [old, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    for (const key of new Set([...old.keys(), ...now.keys()])) {
      if (!judged.includes(key) && differ(old.get(key), now.get(key)))
        this.unproven([...path, key], `${dottedPath([...path, key])} has changed.`);
    }
  }
}

export function differ(before: unknown, after: unknown): boolean {
  return canonicalJson(before) !== canonicalJson(after);
}
