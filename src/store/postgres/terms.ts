import { type JournalRecord, termsOf } from "../../model/records.ts";

/** An entry of an index has at most 2,712 bytes. Terms that begin alike only find more blocks. */
const MOST_CHARACTERS = 300;

/** As JSON, because a name that a model made up may hold characters that PostgreSQL's text cannot. */
export function storedTerm(term: string): string {
  return JSON.stringify(term.slice(0, MOST_CHARACTERS));
}

export function storedTerms(records: JournalRecord[]): string[] {
  return termsOf(records).map(storedTerm);
}
