/** PostgreSQL's own parser, which is loaded when the first statement comes. */
import { createRequire } from "node:module";
import type { Node } from "libpg-query";
import type { Limits } from "../../model/limits.ts";
import { Refusal } from "../../model/refusal.ts";
import { shorten } from "../../model/text.ts";

type Parser = typeof import("libpg-query");

/** The scanner's time grows with the square of such a run. */
const MOST_OPERATOR_CHARACTERS = 256;
const OPERATOR_RUN = /[~!@#^&|`?+\-*/%<>=]+/g;

let current: Parser | undefined;

export function notAllowed(message: string, reason: string): Refusal {
  return new Refusal("query_not_allowed", message, { reason });
}

export function tooDeep({ sql_depth }: Limits): Refusal {
  return notAllowed(`the statement is nested deeper than limits.sql_depth (${sql_depth}).`, "too deep");
}

export async function parseStatements(sql: string, limits: Limits): Promise<Node[]> {
  checkText(sql, limits);
  if (sql.trim() === "") return [];
  let parser: Parser;
  do {
    current ??= newParser();
    parser = current;
    await parser.loadModule();
  } while (parser !== current);

  try {
    return (parser.parseSync(sql).stmts ?? []).map(({ stmt }: { stmt: Node }) => stmt);
  } catch (error) {
    if (!parser.hasSqlDetails(error)) {
      // The C code was cut off midway, so its stack and heap cannot be trusted again.
      current = undefined;
      throw error instanceof RangeError ? tooDeep(limits) : error;
    }
    // What the grammar says when its own stack is full.
    if (error.message.startsWith("memory exhausted")) throw tooDeep(limits);
    throw notAllowed(`the statement cannot be parsed: ${shorten(error.message, 200)}.`, "syntax");
  }
}

function checkText(sql: string, { sql_bytes }: Limits): void {
  if (Buffer.byteLength(sql) > sql_bytes)
    throw notAllowed(`the statement is longer than limits.sql_bytes (${sql_bytes}).`, "too long");
  // The parser and the database would not read the same text.
  if (/[\0\p{Cs}]/u.test(sql))
    throw notAllowed("the statement holds a NUL byte or half a surrogate pair.", "syntax");
  if (sql.match(OPERATOR_RUN)?.some((run) => run.length > MOST_OPERATOR_CHARACTERS)) {
    throw notAllowed(
      `the statement has more than ${MOST_OPERATOR_CHARACTERS} operator characters in a row.`,
      "too long",
    );
  }
}

/** The package makes one WebAssembly instance each time that it is evaluated. */
function newParser(): Parser {
  const require = createRequire(import.meta.url);
  delete require.cache[require.resolve("libpg-query")];
  return require("libpg-query");
}
