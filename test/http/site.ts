// A web server on loopback that notes every request.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { onCleanup } from "../support/resources.ts";

const JSON_TYPE = { "content-type": "application/json" };

/** The path's last part chooses the answer. Any other gets the request back as JSON. */
const ROUTES = {
  go: (response, query) => response.writeHead(302, { location: query.get("to") }).end(),
  loop: (response) => response.writeHead(307, { location: "loop" }).end(),
  page: (response) =>
    response.writeHead(200, { "content-type": "text/html; charset=iso-8859-1" }).end("<p>café</p>", "latin1"),
  image: (response) => response.writeHead(200, { "content-type": "image/png" }).end(Buffer.of(137, 80)),
  missing: (response) => response.writeHead(404, JSON_TYPE).end('{"error":"no such invoice"}'),
  empty: (response) => response.writeHead(204).end(),
  exact: (response) => response.writeHead(200, JSON_TYPE).end('{"id":12345678901234567891}'),
  packed: (response, query) =>
    response
      .writeHead(200, { "content-encoding": "gzip" })
      .end(gzipSync("a".repeat(Number(query.get("size"))))),
  corrupt: (response) => response.writeHead(200, { "content-encoding": "gzip" }).end("not gzip"),
  stall: (response) => response.writeHead(200).write("a"),
  stall_packed: (response) => response.writeHead(200, { "content-encoding": "gzip" }).write(Buffer.of(31)),
  drop: (response) => response.destroy(),
};

export async function startSite(routes = {}) {
  const seen = [];
  let connections = 0;
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const noted = { method, url, headers, body: await text(request) };
    seen.push(noted);
    const { pathname, searchParams } = new URL(`http://site${url}`);
    const route = { ...ROUTES, ...routes }[pathname.split("/").at(-1)];
    if (route) route(response, searchParams, noted);
    else response.writeHead(200, JSON_TYPE).end(JSON.stringify(noted));
  });
  server.on("connection", () => connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => server.close().closeAllConnections());
  const { port } = server.address();
  const host = `127.0.0.1:${port}`;
  return { port, host, url: `http://${host}`, seen, calls: () => [...seen], connections: () => connections };
}

export type Site = Awaited<ReturnType<typeof startSite>>;
