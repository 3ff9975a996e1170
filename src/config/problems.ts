import { closest, distance } from "fastest-levenshtein";
import { listSome, makeVisible } from "../model/text.ts";

export type Path = readonly PropertyKey[];

export interface Place {
  file: string;
  line: number;
  column: number;
}

export interface Problem extends Partial<Place> {
  cause: string;
  fix: string;
}

/** Reports a problem with the value at `path`. */
export type Report = (path: Path, cause: string, fix: string) => void;

const MOST_SHOWN = 25;

/** A file or a setting that Remit cannot work with. */
export class ConfigError extends Error {
  readonly problems: Problem[];

  constructor(...problems: Problem[]) {
    const lines = problems.slice(0, MOST_SHOWN).map(describeProblem);
    if (problems.length > MOST_SHOWN) lines.push(`… and ${problems.length - MOST_SHOWN} more.`);
    super(lines.join("\n"));
    this.problems = problems;
  }
}

function describeProblem({ file, line, column, cause, fix }: Problem): string {
  const place = [file, line, column].filter((part) => part !== undefined).join(":");
  return `${makeVisible(place ? `${place}: ${cause}` : cause)}\n  ${makeVisible(fix)}`;
}

/** Runs `check`, and throws everything that it reported as one error. */
export function collectProblems<Result>(
  placeOf: (path: Path) => Place,
  check: (report: Report) => Result,
): Result {
  const problems = new Map<string, Problem>();
  const result = check((path, cause, fix) => {
    const problem = { ...placeOf(path), cause, fix };
    if (problems.size < 1000) problems.set(describeProblem(problem), problem);
  });
  if (problems.size > 0) throw new ConfigError(...problems.values());
  return result;
}

/** The fix for a name that is not among `known`. */
export function suggest(name: string, known: Iterable<string>, otherwise?: string): string {
  const names = [...known];
  const nearest = names.length > 0 ? closest(name, names) : undefined;
  if (nearest && distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, name.length / 4)) {
    return `Did you mean "${nearest}"?`;
  }
  const choices = names.length > 0 ? `Choose from: ${listSome(names, 20)}.` : "";
  return [otherwise, choices].filter(Boolean).join(" ") || "Remove it.";
}
