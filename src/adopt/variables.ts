/** Turns the clients' ways of writing a value into Remit's one, `${NAME}`. */
import { homedir } from "node:os";
import { basename, sep } from "node:path";
import type { ClientFile } from "./client-file.ts";
import { hideSecrets } from "./inline-secrets.ts";
import { Unadoptable, unusedName } from "./outcome.ts";

const REFERENCE = /(\$\{[^}]*\})/;
const ENVIRONMENT = /^\$\{(?:env:)?([A-Za-z_]\w*)(?::-(.*))?\}$/s;

export interface Variable {
  /** Goes into the state folder. */
  stored?: string;
  /** What the client fills in, in its own syntax, and hands to Remit's process. */
  forwarded?: string;
  /** Its value while `init` runs, where the client's would not be stored. */
  current?: string;
  secret?: boolean;
}

/** The variables of one server. */
export class Translator {
  readonly variables = new Map<string, Variable>();

  constructor(
    private readonly file: ClientFile,
    private readonly server: string,
    /** Shared by all servers, so that no name has two meanings. */
    private readonly claimed: Map<string, Variable>,
  ) {}

  /** `ownNames` are variables that the program fills in itself, as `mcp-remote` does in its arguments. */
  text(name: string, template: string, ownNames: string[] = []): string {
    // Claude Desktop fills in nothing.
    if (
      basename(this.file.path) === "claude_desktop_config.json" &&
      !ownNames.some((own) => template.includes(`\${${own}}`))
    )
      return this.literal(name, template);
    const parts = template.split(REFERENCE);
    return parts
      .map((part, index) => {
        if (index % 2 === 1) return this.#reference(part, name, ownNames);
        // Beside a reference, a few characters are glue: "Bearer ", ":" or "/key.pem".
        return this.literal(parts.length > 1 && (part.length < 8 || part.startsWith("/")) ? "" : name, part);
      })
      .join("");
  }

  literal(name: string, text: string): string {
    const restore = (escaped: string): string => escaped.replaceAll("$${", () => "${");
    return hideSecrets(name, escapeReferences(text), (secret, key) =>
      this.#claim(`${this.server}_${key || "secret"}`, { stored: restore(secret), secret: true }),
    );
  }

  /** For a value that `init` itself needs. */
  filledIn(template: string): string {
    const scratch = new Translator(this.file, this.server, new Map());
    return scratch.text("", template).replace(/\$\{(\w+)\}/g, (reference, name: string) => {
      const variable = scratch.variables.get(name);
      return variable?.current || variable?.stored || reference;
    });
  }

  #reference(reference: string, key: string, ownNames: string[]): string {
    const inner = reference.slice(2, -1);
    if (inner === "userHome") return escapeReferences(homedir());
    if (inner === "pathSeparator" || inner === "/") return sep;
    if (inner === "workspaceFolderBasename") return escapeReferences(basename(this.file.workspace));
    if (inner === "workspaceFolder" || inner === "workspaceRoot")
      return this.#claim("workspace_folder", { stored: this.file.workspace, forwarded: reference });
    if (inner.startsWith("input:")) return this.#claim(inner, { forwarded: reference });

    const [, name, fallback] = ENVIRONMENT.exec(reference) ?? [];
    if (!name)
      throw new Unadoptable(
        `Only the client can fill in the \${${inner.split(":")[0]}:…} in its ${key || "args"}.`,
      );
    const current = process.env[name];
    if (ownNames.includes(inner) && !current) return escapeReferences(reference);
    if (fallback === "" && !current) return "";
    // A default may be a secret, so it is stored, and the client keeps only the name.
    const plain = reference.replace(/:-.*\}$/s, ":-}");
    return this.#claim(name, { stored: fallback || undefined, forwarded: plain, current }, name);
  }

  #claim(words: string, variable: Variable, wanted = variableName(words)): string {
    const name = unusedName(wanted, "_", (candidate) => {
      const rival = this.claimed.get(candidate);
      if (rival) return rival.stored !== variable.stored || rival.forwarded !== variable.forwarded;
      // The environment would override what is stored.
      return variable.secret === true && candidate in process.env;
    });
    this.claimed.set(name, variable);
    this.variables.set(name, variable);
    return `\${${name}}`;
  }
}

const escapeReferences = (text: string): string => text.replaceAll("${", () => "$${");

function variableName(words: string): string {
  return words
    .toUpperCase()
    .replace(/[^A-Z\d]+/g, "_")
    .replace(/^(?=\d)/, "_");
}
