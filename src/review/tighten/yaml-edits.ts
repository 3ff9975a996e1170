/** Edits a YAML file, and rewrites only the text of what changed. */
import {
  Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  Pair,
  parseDocument,
  Scalar,
  visit,
  YAMLMap,
} from "yaml";
import { ConfigError, type Path } from "../../config/problems.ts";

/** `set` keeps of a list only the items that it names. `into` puts these keys, each with the same value, in a key's place. */
export type Edit = { path: Path; set: number | string | string[] } | { path: Path; into: string[] };

type Entry = Pair<Scalar, Node | null>;

interface Splice {
  from: number;
  to: number;
  text: string;
}

export function editYaml(text: string, edits: Edit[]): string {
  if (text.startsWith("\ufeff")) return `\ufeff${editYaml(text.slice(1), edits)}`;
  const original = parseDocument(text, { uniqueKeys: false }).contents as Node;
  const edited = original.clone() as Node;
  for (const edit of edits) apply(edited, edit);
  const lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
  let result = "";
  let at = 0;
  for (const splice of new Splicer(text).between(original, edited)) {
    result += text.slice(at, splice.from) + splice.text.replaceAll("\n", lineEnd);
    at = Math.max(at, splice.to);
  }
  return result + text.slice(at);
}

/** As it was typed, as the loader reads it. */
function nameOf(node: unknown): string | undefined {
  return isScalar(node) ? (node.source ?? String(node.value)) : undefined;
}

function apply(root: Node, edit: Edit): void {
  let node: Node | null | undefined = root;
  for (const [depth, key] of edit.path.entries()) {
    checkOwn(node);
    if (isSeq(node)) {
      node = node.items[Number(key)] as Node;
      continue;
    }
    const map = node as YAMLMap<Scalar, Node | null>;
    const isLast = depth === edit.path.length - 1;
    let entry = map.items.find((pair) => nameOf(pair.key) === key);
    if (!entry) {
      entry = new Pair(new Scalar(key), Object.assign(new YAMLMap(), { flow: true }));
      map.items.push(entry);
    }
    node = entry.value;
    if (!isLast) continue;
    if ("into" in edit) {
      map.items.splice(
        map.items.indexOf(entry),
        1,
        ...edit.into.map((name, index) => copyOf(entry, name, index)),
      );
      continue;
    }
    const { set } = edit;
    if (!isAlias(node) || Array.isArray(set)) checkOwn(node);
    if (isSeq(node) && Array.isArray(set))
      node.items = node.items.filter((item) => set.includes(nameOf(item) ?? ""));
    else entry.value = Object.assign(new Scalar(set), { comment: node?.comment });
  }
}

/** A change to an anchor's value would reach every place that uses it. */
function checkOwn(node: Node | null | undefined): void {
  if (
    node &&
    !isAlias(node) &&
    !node.anchor &&
    !(isMap(node) && node.items.some(({ key }) => nameOf(key) === "<<"))
  )
    return;
  throw new ConfigError({ cause: "It is shared through a YAML anchor.", fix: "Change it by hand." });
}

/** The first copy inherits the comments. */
function copyOf({ key, value }: Entry, name: string, index: number): Entry {
  const copy = value?.clone() as Node;
  if (index > 0)
    visit(copy, {
      Node: (_key, node) => void Object.assign(node, { comment: undefined, commentBefore: undefined }),
    });
  return new Pair(Object.assign(new Scalar(name), { range: key.range }), copy);
}

function startOf(node: Node): number {
  return node.range?.[0] ?? 0;
}

/** Where its last value ends. A block's own range takes in what follows it. */
function endOf(node: unknown): number {
  if (node instanceof Pair) return endOf(node.value ?? node.key);
  if (isCollection(node) && !node.flow) return endOf(node.items.at(-1));
  return (isNode(node) && node.range?.[1]) || 0;
}

class Splicer {
  constructor(private readonly text: string) {}

  between(before: Node | null, after: Node | null): Splice[] {
    if (!before || !after) return [];
    if (isMap(before) && isMap(after))
      return this.#maps(before as YAMLMap<Scalar, Node>, after as YAMLMap<Scalar, Node>);
    if (isSeq(before) && isSeq(after)) {
      if (before.items.length !== after.items.length) return [this.#rewrite(before, after)];
      return before.items.flatMap((item, index) => this.between(item as Node, after.items[index] as Node));
    }
    return after.range ? [] : [this.#rewrite(before, after)];
  }

  #maps(before: YAMLMap<Scalar, Node>, after: YAMLMap<Scalar, Node>): Splice[] {
    const heirs = new Map<number | undefined, Entry[]>();
    for (const pair of after.items) {
      const place = pair.key.range?.[0];
      heirs.set(place, [...(heirs.get(place) ?? []), pair]);
    }
    const added = heirs.get(undefined) ?? [];
    const heirsOf = ({ key }: Entry): Entry[] => heirs.get(startOf(key)) ?? [];
    const stays = (pair: Entry): boolean => {
      const [heir, ...others] = heirsOf(pair);
      // A block cannot be empty, so its key's line changes too.
      const isEmptied =
        isCollection(pair.value) &&
        !pair.value.flow &&
        isCollection(heir?.value) &&
        heir.value.items.length === 0;
      return nameOf(heir?.key) === nameOf(pair.key) && others.length === 0 && !isEmptied;
    };
    if (before.flow && (!before.items.every(stays) || (before.items.length === 0 && added.length > 0)))
      return [this.#rewrite(before, after)];

    const splices = before.items.flatMap((pair): Splice[] => {
      if (stays(pair)) return this.between(pair.value, heirsOf(pair)[0]?.value ?? null);
      const from = this.text.lastIndexOf("\n", startOf(pair.key)) + 1;
      return [{ from, to: this.#nextLine(pair), text: this.#lines(heirsOf(pair), before) }];
    });
    const last = before.items.at(-1);
    if (added.length === 0 || !last) return splices;
    if (before.flow) {
      const text = `, ${render(Object.assign(new YAMLMap(), { items: added, flow: true })).slice(2, -2)}`;
      return [...splices, { from: endOf(last), to: endOf(last), text }];
    }
    const at = this.#nextLine(last);
    const isUnended =
      this.text[at - 1] !== "\n" && !splices.some(({ to, text }) => to === at && /(?:^|\n)$/.test(text));
    return [...splices, { from: at, to: at, text: (isUnended ? "\n" : "") + this.#lines(added, before) }];
  }

  #nextLine(pair: Entry): number {
    return this.text.indexOf("\n", endOf(pair) - 1) + 1 || this.text.length;
  }

  #indentOf(node: Node): string {
    return " ".repeat(startOf(node) - this.text.lastIndexOf("\n", startOf(node)) - 1);
  }

  #lines(pairs: Entry[], within: YAMLMap): string {
    if (pairs.length === 0) return "";
    const items = pairs.map(({ key, value }) => new Pair(new Scalar(nameOf(key)), value));
    for (const { value } of items) if (isCollection(value) && !value.flow) value.comment = undefined;
    return `${render(Object.assign(new YAMLMap(), { items })).replace(/^(?=.)/gm, this.#indentOf(within))}\n`;
  }

  #rewrite(before: Node, after: Node): Splice {
    // The comments around it are not part of its text, and stay.
    const bare = Object.assign(after.clone() as Node, {
      comment: undefined,
      commentBefore: undefined,
      spaceBefore: false,
    });
    const isBlock = isCollection(before) && !before.flow;
    const to = isBlock ? endOf(before) + this.text.slice(endOf(before)).search(/\r?\n|$/) : endOf(before);
    return { from: startOf(before), to, text: render(bare).replaceAll("\n", `\n${this.#indentOf(before)}`) };
  }
}

function render(node: Node): string {
  const options = { lineWidth: 0, verifyAliasOrder: false, flowCollectionPadding: !isSeq(node) };
  return new Document(node).toString(options).trimEnd();
}
