/** What the journal keeps of a call's arguments: a keyed hash, and the values that checks looked at. */
import { hash } from "node:crypto";
import { TOKEN_PREFIX } from "../broker/tokens.ts";
import { presentAt } from "../model/dotted.ts";
import { canonicalJson, isNumeric, type Json, type JsonObject, own } from "../model/json.ts";
import type { Permit } from "../model/scope.ts";
import type { Redactor } from "../model/secrets.ts";
import type { Tool } from "../policy/catalog.ts";
import { pathArguments } from "./paths.ts";

const MOST_VALUES = 20;
const MOST_CHARACTERS = 256;

export class Evidence {
  constructor(
    private readonly hashKey: string,
    private readonly redactor: Redactor,
  ) {}

  /**
   * Keyed, so that a reader of the journal cannot confirm a guess at a short value. SHA-512/256 cannot be
   * extended, so a key in front does what HMAC would, without a native object for every call.
   */
  hash(canonical: string): string {
    return hash("sha512-256", this.hashKey + canonical, "base64url");
  }

  checkedValues(tool: Tool, permit: Permit, args: JsonObject): JsonObject | undefined {
    let checked: JsonObject | undefined;
    const paths = pathArguments(tool, permit);
    const note = (name: string): void => {
      const values = presentAt(args, name);
      if (values.length === 0) return;
      const kept = values.slice(0, MOST_VALUES).map((value) => this.#keep(value, paths.has(name)));
      if (values.length > MOST_VALUES) kept.push({ more: values.length - MOST_VALUES });
      checked ??= {};
      checked[name] = values.length === 1 && !Array.isArray(own(args, name)) ? kept[0] : kept;
    };
    for (const name in permit.args) note(name);
    for (const name of paths) note(name);
    for (const name of tool.metered) note(name);
    return checked;
  }

  /** Text that a caller chose, such as the name of a tool that does not exist. */
  name(text: string): string {
    return this.#isIdentifier(text, false) ? text : `hash:${this.hash(canonicalJson(text))}`;
  }

  #keep(value: Json, isPath: boolean): Json {
    if (typeof value === "boolean" || (isNumeric(value) && value.toString().length <= MOST_CHARACTERS))
      return value;
    if (typeof value !== "string") return { hash: this.hash(canonicalJson(value)) };
    // A URL's query is a favourite place for data and keys.
    const kept = value.startsWith("http") ? value.replace(/[?#].*/s, "?…") : value;
    return this.#isIdentifier(kept, isPath) ? kept : { hash: this.hash(canonicalJson(value)) };
  }

  /** Short, without spaces unless it is a path, and free of secrets. */
  #isIdentifier(text: string, isPath: boolean): boolean {
    if (text.length > MOST_CHARACTERS || (!isPath && /\s/.test(text))) return false;
    return !text.includes(TOKEN_PREFIX) && this.redactor.text(text) === text;
  }
}
