import { createHash } from "node:crypto";

/** A stream of choices that depends only on its name. */
export function randomStream(...name) {
  let drawn = 0;
  const between = (least, most) =>
    least + (createHash("sha256").update(`${name}/${drawn++}`).digest().readUInt32BE() % (most - least + 1));
  const pick = (items) => items[between(0, items.length - 1)];
  return {
    between,
    pick,
    /** Deals the keys of `table` for ever, in shuffled rounds that hold each as often as its `weight`. */
    *deal(table) {
      for (;;) {
        const round = Object.entries(table).flatMap(([key, { weight }]) => Array(weight).fill(key));
        while (round.length > 0) yield round.splice(between(0, round.length - 1), 1)[0];
      }
    },
  };
}
