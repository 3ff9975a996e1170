/** One YAML file as data, and the way back from a value to its line. */
import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  parseDocument,
  visit,
  type YAMLMap,
} from "yaml";
import { readNumber } from "../model/json.ts";
import { messageOf } from "../model/text.ts";
import { ConfigError, type Path, type Place } from "./problems.ts";

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
/** Under these keys of a server every value is text for a program, however it looks. */
const TEXT_ONLY = new Set<unknown>(["args", "env", "headers"]);

const MOST_ALIASED_VALUES = 500_000;

const SYNTAX_FIXES: Record<string, string> = {
  TAB_AS_INDENT: "Indent with spaces.",
  BAD_DQ_ESCAPE: "Put text with backslashes in single quotes.",
  MULTIPLE_DOCS: "Keep one document a file, and join files with `include`.",
  RESOURCE_EXHAUSTION: "Use less nesting.",
  TAG_RESOLVE_FAILED: "Put a value that starts with ! in quotes.",
};

export class YamlFile {
  readonly data: unknown;
  readonly text: string;
  readonly #document: Document;
  readonly #lines = new LineCounter();
  readonly #pairs = new Map<YAMLMap, Map<string, Pair>>();
  #aliasedValues = 0;

  constructor(
    readonly path: string,
    /** The name in messages and records. */
    readonly name: string,
    text: string,
  ) {
    this.text = text.replace(/\r\n?/g, "\n");
    // The library's own check for repeated keys takes quadratic time, so #index does it.
    const options = {
      lineCounter: this.#lines,
      prettyErrors: false,
      uniqueKeys: false,
      merge: true,
      schema: "core",
    };
    this.#document = parseDocument(this.text, options);
    const [error] = [...this.#document.errors, ...this.#document.warnings];
    if (error) {
      const pasted = this.text.search(/(?:^ *|:)\u00a0/m);
      if (pasted !== -1)
        throw this.#errorAt(
          pasted,
          "This is not valid YAML: here is a no-break space.",
          "Type an ordinary space.",
        );
      const fix =
        SYNTAX_FIXES[error.code] ?? "Check the indentation, and quote values that hold { } [ ] , : # or *.";
      throw this.#errorAt(error.pos[0], `This is not valid YAML: ${error.message}.`, fix);
    }
    try {
      this.#keepWhatWasTyped();
      this.data = this.#document.toJS();
    } catch (failure) {
      if (failure instanceof ConfigError) throw failure;
      throw this.#errorAt(
        0,
        `The file cannot be read: ${messageOf(failure)}.`,
        "Use less nesting, and merge only maps with <<.",
      );
    }
  }

  /** Where the value at `path` is written, or else the nearest value around it. */
  placeOf(path: Path): Place {
    let node: unknown = this.#document.contents;
    let offset = 0;
    for (const key of path) {
      const pair = isMap(node) ? this.#pairs.get(node)?.get(String(key)) : undefined;
      const start = pair ? pair.key : isSeq(node) ? node.items[Number(key)] : undefined;
      if (!isNode(start)) break;
      offset = start.range?.[0] ?? offset;
      node = pair ? pair.value : start;
    }
    return this.#placeAt(offset);
  }

  /** YAML reads 01234, +15551234 and 0x1F as numbers and rounds long ones; people mean what they typed. */
  #keepWhatWasTyped(): void {
    const anchors = new Map<string, Node>();
    visit(this.#document, {
      Node: (position, node, ancestors) => {
        if (isAlias(node)) {
          const target = anchors.get(node.source);
          if (target && !ancestors.includes(target)) {
            this.#countAliased(node, target);
            // The library searches the whole file for each alias, which takes quadratic time.
            const parent = ancestors.at(-1);
            if (isPair(parent)) parent.value = target;
            if (isSeq(parent)) parent.items[Number(position)] = target;
            return;
          }
          const cause = `*${node.source} refers to no earlier anchor.`;
          throw this.#errorAt(node.range?.[0], cause, "Put a value that starts with * in quotes.");
        }
        if (node.anchor) anchors.set(node.anchor, node);
        if (isMap(node)) this.#index(node);
        if (!isScalar(node) || node.source === undefined || position === "key") return;
        const keyAt = (depth: number): unknown => String((ancestors[depth] as Pair | undefined)?.key);
        const asText = keyAt(2) === "servers" && TEXT_ONLY.has(keyAt(6)) && node.value !== null;
        if (asText) node.value = node.source;
        if (typeof node.value === "number") {
          node.value = JSON_NUMBER.test(node.source) ? readNumber(node.source) : node.source;
          // Makes the library hand the value over as it is.
          node.toJSON = () => node.value;
        }
      },
    });
  }

  #countAliased(alias: Alias, target: Node): void {
    visit(target, { Node: () => void this.#aliasedValues++ });
    if (this.#aliasedValues <= MOST_ALIASED_VALUES) return;
    const cause = `The aliases in this file stand for more than ${MOST_ALIASED_VALUES} values.`;
    throw this.#errorAt(alias.range?.[0], cause, "Use fewer aliases, or split the file with `include`.");
  }

  #index(map: YAMLMap): void {
    const pairs = new Map<string, Pair>();
    for (const pair of map.items) {
      const { key } = pair;
      if (!isScalar(key)) {
        const fix = 'Put a value that starts with { or [ in quotes, as in "${NAME}".';
        throw this.#errorAt(map.range?.[0], "A key must be plain text.", fix);
      }
      if (typeof key.value === "symbol") continue;
      const name = key.source ?? "";
      key.value = name;
      if (pairs.has(name))
        throw this.#errorAt(key.range?.[0], `"${name}" is given twice.`, "Merge the two, or remove one.");
      if (name === "__proto__")
        throw this.#errorAt(key.range?.[0], "__proto__ cannot be a key.", "Choose another name.");
      pairs.set(name, pair);
    }
    this.#pairs.set(map, pairs);
  }

  #placeAt(offset: number): Place {
    const { line, col } = this.#lines.linePos(offset);
    return { file: this.name, line: Math.max(line, 1), column: Math.max(col, 1) };
  }

  #errorAt(offset: number | undefined, cause: string, fix: string): ConfigError {
    return new ConfigError({ ...this.#placeAt(offset ?? 0), cause, fix });
  }
}
