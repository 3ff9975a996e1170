import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { shorten } from "../../model/text.ts";
import { describeDuration } from "../../model/time.ts";

/** Where the browser brings the authorization server's answer (RFC 8252). */
export interface Redirect {
  url: string;
  state: string;
  answer: Promise<{ code: string; iss?: string }>;
  close(): void;
}

export async function awaitRedirect(port: number, waitMs: number): Promise<Redirect> {
  const state = randomBytes(32).toString("base64url");
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
  const answer: Redirect["answer"] = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`Nobody answered within ${describeDuration(waitMs)}`)), waitMs).unref();
    server.on("request", (request, response) => {
      const query = URL.parse(request.url ?? "", url)?.searchParams;
      const isOurs = query?.get("state") === state;
      response
        .writeHead(isOurs ? 200 : 400, { "content-type": "text/plain; charset=utf-8", connection: "close" })
        .end(
          isOurs
            ? "Remit has the answer. Go back to the terminal."
            : "This is not the login that Remit awaits.",
        );
      if (!isOurs) return;
      const code = query.get("code");
      if (code) resolve({ code, iss: query.get("iss") ?? undefined });
      else reject(new Error(`The answer was ${shorten(query.get("error") ?? "empty", 60)}`));
    });
  });
  // It may fail before anyone waits for it.
  answer.catch(() => {});
  return { url, state, answer, close: () => server.close().closeAllConnections() };
}
