/** An MCP client's configuration: JSON with comments, edited so that all but the changed entries stays as typed. */
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import {
  applyEdits,
  createScanner,
  findNodeAtLocation,
  getNodeValue,
  modify,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { ConfigError } from "../config/problems.ts";
import { readTextFile } from "../config/text-file.ts";
import { CLIENT_FILES } from "../gateway/own-files.ts";

/** The keys that lead to a map of servers. */
export type Section = string[];

export interface Entry {
  section: Section;
  name: string;
  value: unknown;
  /** `"name": { … }` as it is written, with the comments inside it. */
  source: string;
}

export class ClientFile {
  readonly #root: Node | undefined;

  constructor(
    readonly path: string,
    readonly text: string,
  ) {
    const errors: ParseError[] = [];
    this.#root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
    const [error] = errors;
    if (error) {
      const what = printParseErrorCode(error.error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase();
      throw this.#errorAt(
        error.offset,
        `This is not valid JSON: ${what}.`,
        "Correct it. Nothing was changed.",
      );
    }
  }

  static read(path: string): ClientFile {
    const text = readTextFile(path);
    if (text === undefined)
      throw new ConfigError({
        cause: `There is no file ${path}.`,
        fix: "Name the client's configuration with --from FILE.",
      });
    return new ClientFile(resolve(path), text);
  }

  static readOrEmpty(path: string): ClientFile {
    return new ClientFile(path, readTextFile(path) ?? "");
  }

  /** What the client means by its workspace: the project that holds this file, or else the current folder. */
  get workspace(): string {
    const folder = dirname(this.path);
    const isInProject = /^\.(?:vscode|cursor)$/.test(basename(folder)) && dirname(folder) !== homedir();
    return isInProject ? dirname(folder) : process.cwd();
  }

  /** Every server, those that Claude Code keeps for the current project first. */
  entries(): Entry[] {
    const sections = [[...claudeProject(), "mcpServers"], ["mcpServers"], ["servers"], ["mcp", "servers"]];
    return sections.flatMap((section) =>
      this.#properties(section).map((node) => ({
        section,
        name: keyOf(node),
        value: getNodeValue(node.children?.[1] as Node),
        source: this.text.slice(node.offset, endOf(node)),
      })),
    );
  }

  /** The servers that the user has switched off, or declined, in Claude Code. It keeps that in several places. */
  switchedOff(): unknown[] {
    const own = this.#listAt([...claudeProject(), "disabledMcpServers"]);
    if (basename(this.path) !== ".mcp.json") return own;
    const folder = dirname(this.path);
    const account = ClientFile.readOrEmpty(join(homedir(), ".claude.json"));
    const settings = [
      join(folder, ".claude/settings.json"),
      join(folder, ".claude/settings.local.json"),
      join(homedir(), ".claude/settings.json"),
    ];
    return [
      ...["disabledMcpServers", "disabledMcpjsonServers"].flatMap((key) =>
        account.#listAt([...claudeProject(folder), key]),
      ),
      ...settings.flatMap((path) => ClientFile.readOrEmpty(path).#listAt(["disabledMcpjsonServers"])),
    ];
  }

  has(section: Section, name: string): boolean {
    return this.#property(section, name) !== undefined;
  }

  /** Puts `sources` where the entry `name` is, or at the section's end if there is none. */
  replace(section: Section, name: string, sources: string[]): ClientFile {
    const node = this.#property(section, name);
    if (!node) {
      const edits = modify(
        this.text,
        [...section, name],
        {},
        { formattingOptions: { insertSpaces: true, tabSize: 2 } },
      );
      return new ClientFile(this.path, applyEdits(this.text, edits)).replace(section, name, sources);
    }
    return this.#splice(node.offset, endOf(node), sources.join(`,${this.#breakBefore(node) || " "}`));
  }

  /** Turns the entry `name` into `newName: value`, laid out as its neighbours are. */
  rewrite(section: Section, name: string, newName: string, value: object): ClientFile {
    const lineBreak = this.#breakBefore(this.#property(section, name) as Node);
    const indent = /^[ \t]+(?=")/m.exec(this.text)?.[0] ?? "  ";
    const body = JSON.stringify(value, null, lineBreak && indent).replaceAll("\n", lineBreak);
    return this.replace(section, name, [`${JSON.stringify(newName)}: ${body}`]);
  }

  /** The library's own removal also takes the comments around an entry. */
  remove(section: Section, name: string): ClientFile {
    const node = this.#property(section, name);
    if (!node) return this;
    const siblings = this.#properties(section);
    const previous = siblings[siblings.indexOf(node) - 1];
    const comma = this.#commaAfter(node) ?? (previous && this.#commaAfter(previous));
    // The line break stays unless another follows: it may end a comment.
    const endsLine = /^,?\r?\n/.test(this.text.slice(endOf(node), endOf(node) + 3));
    const offset = node.offset - (endsLine ? this.#breakBefore(node).length : 0);
    const edits = [{ offset, length: endOf(node) - offset, content: "" }];
    if (comma !== undefined) edits.push({ offset: comma, length: 1, content: "" });
    return new ClientFile(this.path, applyEdits(this.text, edits));
  }

  #listAt(keys: string[]): unknown[] {
    return (this.#root && findNodeAtLocation(this.#root, keys))?.children?.map(getNodeValue) ?? [];
  }

  #commaAfter(node: Node): number | undefined {
    const scanner = createScanner(this.text, true);
    scanner.setPosition(endOf(node));
    scanner.scan();
    return this.text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
  }

  /** The line break and indentation before a node that starts its line. */
  #breakBefore(node: Node): string {
    const from = Math.max(this.text.lastIndexOf("\n", node.offset) - 1, 0);
    return /\r?\n[ \t]*$/.exec(this.text.slice(from, node.offset))?.[0] ?? "";
  }

  #splice(from: number, to: number, content: string): ClientFile {
    return new ClientFile(this.path, this.text.slice(0, from) + content + this.text.slice(to));
  }

  #property(section: Section, name: string): Node | undefined {
    return this.#properties(section).find((node) => keyOf(node) === name);
  }

  #properties(section: Section): Node[] {
    const key = section.at(-1);
    const node = key === undefined ? this.#root : this.#property(section.slice(0, -1), key)?.children?.[1];
    if (!node || node.type === "null") return [];
    if (node.type !== "object")
      throw this.#errorAt(
        node.offset,
        `${key ?? "The content"} must be an object.`,
        'Write it as { "name": … }.',
      );
    const seen = new Set<string>();
    for (const property of node.children ?? []) {
      const name = keyOf(property);
      // Repeating "//" is a common way to write comments in plain JSON.
      if (seen.has(name) && name !== "//")
        throw this.#errorAt(property.offset, `"${name}" is given twice.`, "Merge the two, or remove one.");
      seen.add(name);
    }
    return node.children ?? [];
  }

  #errorAt(offset: number, cause: string, fix: string): ConfigError {
    const lines = this.text.slice(0, offset).split("\n");
    return new ConfigError({
      file: this.path,
      line: lines.length,
      column: (lines.at(-1) ?? "").length + 1,
      cause,
      fix,
    });
  }
}

const keyOf = (property: Node): string => property.children?.[0]?.value;
const endOf = (node: Node): number => node.offset + node.length;
const claudeProject = (folder = process.cwd()): Section => ["projects", folder.replaceAll("\\", "/")];

/** The one client file with servers in the current folder, or else in the home folder. */
export function findClientFile(): ClientFile {
  for (const folder of [process.cwd(), homedir()]) {
    const [file, ...others] = CLIENT_FILES.map((name) => join(folder, name))
      .map(ClientFile.readOrEmpty)
      .filter((candidate) => candidate.entries().length > 0);
    if (file && others.length === 0) return file;
    if (file) {
      const cause = `Several clients have servers: ${[file, ...others].map(({ path }) => path).join(", ")}.`;
      throw new ConfigError({ cause, fix: "Choose one with --from FILE." });
    }
  }
  throw new ConfigError({
    cause:
      "Neither this folder nor your home folder has servers for Claude Code, Claude Desktop, Cursor or VS Code.",
    fix: "Name the client's configuration with --from FILE.",
  });
}
