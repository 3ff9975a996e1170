/** An OpenAPI 3 document: its operations by id, its references, and the way back from a value to its line. */
import { asObject, isObject, type Json, type JsonObject, parseJson } from "../model/json.ts";
import { refKeys, resolveRef } from "../model/schema-refs.ts";
import type { SourceFile } from "./load.ts";
import { ConfigError, type Path } from "./problems.ts";
import { YamlFile } from "./yaml-file.ts";

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

/** A part of the document, and where it is written. */
export interface Part {
  value: Json | undefined;
  at: Path;
}

export interface Operation extends Part {
  method: string;
  path: string;
  /** What all the operations on this path share. */
  pathItem: Part;
}

export function partOf({ value, at }: Part, key: string): Part {
  return { value: asObject(value)[key], at: [...at, key] };
}

export class OpenApiDocument {
  readonly path: string;
  readonly name: string;
  readonly text: string;
  /** Ids should be unique, but a repeated one matters only where it is declared. */
  readonly operations = new Map<string, Operation[]>();
  /** The paths that are defined in other files. */
  readonly unreadPaths: string[] = [];
  readonly version: "3.0" | "3.1";
  readonly #root: JsonObject;
  #yaml: YamlFile | undefined;

  constructor({ path, name, text }: SourceFile) {
    this.path = path;
    this.name = name;
    this.text = text;
    this.#root = asObject(this.#parse());
    this.version = this.#readVersion();
    for (const [route, value] of Object.entries(asObject(this.#root.paths))) {
      const { $ref } = asObject(value);
      if ($ref !== undefined && !String($ref).startsWith("#")) this.unreadPaths.push(route);
      else if (route.startsWith("/")) this.#index(route, this.follow({ value, at: ["paths", route] }));
    }
  }

  error(at: Path, cause: string, fix: string): ConfigError {
    return new ConfigError({ ...this.#asYaml().placeOf(at), cause, fix });
  }

  /** What the `$ref` in `part` names. Nothing outside this document is ever read. */
  target(part: Part): Part {
    const { value, at } = partOf(part, "$ref");
    const ref = String(value);
    if (!ref.startsWith("#")) {
      const fix = "Bundle the document into one file: Remit reads no other file, and fetches nothing.";
      throw this.error(at, `The reference ${ref} leads out of this document.`, fix);
    }
    try {
      const found = resolveRef(this.#root, ref);
      if (found !== undefined) return { value: found, at: refKeys(ref) };
    } catch (error) {
      if (!(error instanceof URIError)) throw error;
    }
    const fix = 'Write the path to a part of this document, as in "#/components/schemas/Invoice".';
    throw this.error(at, `The reference ${ref} leads nowhere.`, fix);
  }

  /** `part`, or the end of the chain of references that starts there. */
  follow(part: Part): Part {
    const seen = new Set<Json | undefined>();
    let current = part;
    while (isObject(current.value) && current.value.$ref !== undefined) {
      if (seen.has(current.value))
        throw this.error(current.at, "This reference leads back to itself.", "Write the definition out.");
      seen.add(current.value);
      current = this.target(current);
    }
    return current;
  }

  /** The elements of the list under `key`, if there is one. */
  listed(part: Part, key: string): Part[] {
    const { value, at } = partOf(part, key);
    if (value === undefined || value === null) return [];
    if (!Array.isArray(value)) throw this.error(at, `\`${key}\` must be a list.`, "Write it as [a, b].");
    return value.map((item, index) => ({ value: item, at: [...at, index] }));
  }

  /** JSON is YAML too, but its own parser is far quicker, and lines are needed only for errors. */
  #parse(): Json {
    try {
      return parseJson(this.text);
    } catch {
      return this.#asYaml().data as Json;
    }
  }

  #asYaml(): YamlFile {
    this.#yaml ??= new YamlFile(this.path, this.name, this.text);
    return this.#yaml;
  }

  #readVersion(): "3.0" | "3.1" {
    const { openapi, swagger } = this.#root;
    // YAML reads an unquoted 3.0 as the number 3.
    if (/^3(?:$|\.0\b)/.test(String(openapi))) return "3.0";
    if (/^3\.1\b/.test(String(openapi))) return "3.1";
    if (swagger !== undefined)
      throw this.error(["swagger"], "This is a Swagger 2 document.", "Convert it to OpenAPI 3.0 or 3.1.");
    throw this.error(
      ["openapi"],
      "This is not an OpenAPI 3.0 or 3.1 document.",
      "Name a file that has a version such as `openapi: 3.1.0` at its top level.",
    );
  }

  #index(path: string, pathItem: Part): void {
    for (const method of METHODS) {
      const part = partOf(pathItem, method);
      const { operationId } = asObject(part.value);
      if (operationId === undefined) continue;
      const id = String(operationId);
      const operation = { ...part, method: method.toUpperCase(), path, pathItem };
      this.operations.set(id, [...(this.operations.get(id) ?? []), operation]);
    }
  }
}
