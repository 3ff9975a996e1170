import { dirname, relative, resolve } from "node:path";
import type { z } from "zod";
import { asObject, type Json } from "../model/json.ts";
import { completeFetchServers } from "./http-references.ts";
import { importOperations } from "./openapi.ts";
import { OpenApiDocument } from "./openapi-document.ts";
import { LAYERS, type LayerName } from "./policy-schema.ts";
import { ConfigError, collectProblems, type Path, type Place } from "./problems.ts";
import { checkReferences } from "./references.ts";
import { type ConfigSpec, includedFileSchema, mainFileSchema, SECTIONS, type ServerSpec } from "./schema.ts";
import { readTextFile } from "./text-file.ts";
import { validate } from "./validate.ts";
import { name as nameSchema } from "./values.ts";
import { YamlFile } from "./yaml-file.ts";

/** Where files come from, if not from the disk. `name` is the path from the main file's folder. */
export type ReadText = (path: string, name: string) => string | undefined;

export interface SourceFile {
  path: string;
  name: string;
  text: string;
}

export interface PolicyFile extends SourceFile {
  layer: LayerName;
}

/** remit.yaml and the files it includes, as one value that still knows where each part is written. */
export class Config {
  readonly files: YamlFile[];
  readonly spec: ConfigSpec;
  readonly policyFiles: PolicyFile[];
  readonly #owners = new Map<string, YamlFile>();
  readonly #documents = new Map<string, OpenApiDocument>();

  constructor(
    readonly main: YamlFile,
    private readonly readText: ReadText = readTextFile,
  ) {
    this.files = [main];
    this.spec = parse(main, mainFileSchema);
    this.spec.include.forEach((name, index) => {
      this.#include(name, ["include", index]);
    });
    completeFetchServers(this.spec);
    for (const [name, server] of Object.entries(this.spec.servers)) this.#importOpenApi(name, server);
    collectProblems(this.placeOf, (report) => checkReferences(this.spec, report));
    this.policyFiles = LAYERS.flatMap((layer) =>
      this.spec.policies[layer].flatMap((entry, index) =>
        typeof entry === "string" ? { layer, ...this.#read(entry, ["policies", layer, index]) } : [],
      ),
    );
  }

  /** Every file that this version of the configuration is made of. */
  get sources(): SourceFile[] {
    return [...this.files, ...this.policyFiles, ...this.#documents.values()];
  }

  get folder(): string {
    return dirname(this.main.path);
  }

  /** remit.lock for remit.yaml. */
  get lockPath(): string {
    return `${this.main.path.replace(/\.ya?ml$/i, "")}.lock`;
  }

  readonly placeOf = (path: Path): Place => this.#fileOf(path).placeOf(path);

  /** `file:line`, as records name a rule. */
  sourceOf(path: Path): string {
    const { file, line } = this.placeOf(path);
    return `${file}:${line}`;
  }

  /** What a relative path written at `path` starts from. */
  folderOf(path: Path): string {
    return dirname(this.#fileOf(path).path);
  }

  #fileOf([section, name]: Path): YamlFile {
    return this.#owners.get(`${String(section)}/${String(name)}`) ?? this.main;
  }

  #read(written: string, namedAt: Path): SourceFile {
    const path = resolve(this.folder, written);
    const name = relative(this.folder, path).replaceAll("\\", "/");
    const text = this.readText(path, name);
    if (text === undefined) {
      const fix = `Name each file by its path from ${this.#fileOf(namedAt).name}'s folder; patterns are not expanded.`;
      throw new ConfigError({ ...this.placeOf(namedAt), cause: `There is no file ${name}.`, fix });
    }
    return { path, name, text: text.replace(/\r\n?/g, "\n") };
  }

  #importOpenApi(name: string, server: ServerSpec): void {
    if (server.openapi === undefined || server.http === undefined) return;
    const namedAt = ["servers", name, "openapi"];
    if (/^https?:/i.test(server.openapi)) {
      const fix = "Save the document beside this file, and name it by its path.";
      throw new ConfigError({
        ...this.placeOf(namedAt),
        cause: "Remit does not fetch OpenAPI documents.",
        fix,
      });
    }
    const path = resolve(this.folderOf(namedAt), server.openapi);
    const document = this.#documents.get(path) ?? new OpenApiDocument(this.#read(path, namedAt));
    this.#documents.set(path, document);
    importOperations(server, document, (within) => this.placeOf(["servers", name, ...within]));
  }

  #include(written: string, namedAt: Path): void {
    const { path, name, text } = this.#read(written, namedAt);
    const file = new YamlFile(path, name, text);
    const part = parse(file, includedFileSchema);
    for (const section of SECTIONS) {
      for (const key of Object.keys(part[section])) {
        if (Object.hasOwn(this.spec[section], key)) {
          const cause = `${section}.${key} is already defined at ${this.sourceOf([section, key])}.`;
          throw new ConfigError({
            ...file.placeOf([section, key]),
            cause,
            fix: "Rename or remove one of the two.",
          });
        }
        this.#owners.set(`${section}/${key}`, file);
      }
      Object.assign(this.spec[section], part[section]);
    }
    this.files.push(file);
  }
}

function parse<Schema extends z.ZodType>(file: YamlFile, schema: Schema): z.output<Schema> {
  const placeOf = (path: Path): Place => file.placeOf(path);
  return collectProblems(placeOf, (report) => validate(schema, file.data ?? {}, report)) as z.output<Schema>;
}

function readMainFile(file: string): YamlFile {
  const path = resolve(file);
  const text = readTextFile(path, file);
  if (text === undefined) {
    throw new ConfigError({
      cause: `There is no file ${path}.`,
      fix: "Name the configuration with --config FILE.",
    });
  }
  return new YamlFile(path, relative(dirname(path), path), text);
}

export function loadConfig(file: string): Config {
  return new Config(readMainFile(file));
}

/** Reads only the name, so that a mistake elsewhere in the file never stands in the way of a revocation. */
export function readDeploymentName(file: string): string {
  const main = readMainFile(file);
  return nameSchema.safeParse(asObject(main.data as Json).name).data ?? new Config(main).spec.name;
}
