export type Attributes = Record<string, string | number | boolean | string[]>;

/** Something that a call names, with what a look-up said about it. */
export interface KnownObject {
  type: string;
  id: string;
  attributes: Attributes;
}

/** The reference by which a rule names the ids of a type that the run has found. */
export const FOUND = "$found.";
