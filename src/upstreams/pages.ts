import { asArray, isObject, type JsonObject } from "../model/json.ts";
import type { Reply } from "./caller.ts";
import { refusedBy } from "./mcp/handshake.ts";
import { UpstreamFailure } from "./upstream.ts";

const MOST_PAGES = 1000;

/** Every entry of a paged list. `member` is the result's key that holds them. */
export async function readPages(
  request: (method: string, params: JsonObject) => Promise<Reply>,
  method: string,
  member: string,
): Promise<JsonObject[]> {
  const pages: JsonObject[][] = [];
  for (let params: JsonObject = {}; pages.length < MOST_PAGES; ) {
    const { result, error } = await request(method, params);
    if (!result) throw refusedBy(method, error);
    pages.push(asArray(result[member]).filter(isObject));
    if (!result.nextCursor) return pages.flat();
    params = { cursor: result.nextCursor };
  }
  throw new UpstreamFailure("unsent", `answers ${method} with more than ${MOST_PAGES} pages`);
}
