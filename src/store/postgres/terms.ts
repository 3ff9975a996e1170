import { type JournalRecord, termsOf } from "../../model/records.ts";

/** As JSON, because a name that a model made up may hold characters that PostgreSQL's text cannot. */
export function storedTerm(term: string): string {
  return JSON.stringify(term);
}

export function storedTerms(records: JournalRecord[]): string[] {
  return termsOf(records).map(storedTerm);
}
