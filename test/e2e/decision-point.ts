// An AuthZEN decision point on a free loopback port, which keeps what it is asked.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { beforeEach } from "vitest";
import { onCleanup } from "../support/index.ts";

export async function startDecisionPoint(usual = (_question) => ({ decision: true })) {
  const point = {
    url: "",
    requests: [],
    decide: usual,
    /** Takes over a request, if it returns anything. */
    misbehave: (_request, _response) => undefined,
  };
  const fresh = { ...point };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    point.requests.push({ method: request.method, path: request.url, headers: request.headers, body });
    if (point.misbehave(request, response)) return;
    const { evaluations, ...common } = body;
    const answer = request.url.endsWith("/evaluations")
      ? { evaluations: evaluations.map((each) => point.decide({ ...common, ...each })) }
      : point.decide(common);
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => server.close().closeAllConnections());
  point.url = `http://127.0.0.1:${server.address().port}`;
  beforeEach(() => void Object.assign(point, fresh, { url: point.url, requests: [] }));
  return point;
}
