import { type Store, StoreError } from "../store/store.ts";
import { type Evidence, type Inspection, inspectJournal } from "./verify.ts";

/** For work that signs heads, which must never vouch for damage. */
export async function inspectIntact(store: Store, evidence?: Evidence): Promise<Inspection> {
  const inspection = await inspectJournal(store, evidence);
  const [problem] = inspection.verification.problems;
  if (problem) throw new StoreError(`The journal is damaged, so nothing was done. ${problem}`);
  return inspection;
}
