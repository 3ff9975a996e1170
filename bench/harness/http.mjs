import { Client } from "undici";
import { defer } from "./cleanup.mjs";

const REPLY_TIMEOUT_MS = 30_000;

/**
 * Returns `post(path, headers, body)` over keep-alive connections, one request at a time on each.
 * The load shares cores with what it times, so this uses undici's lowest layer, without streams.
 */
export function httpClient(url) {
  const idle = [];
  defer(() => Promise.all(idle.map((client) => client.destroy())));
  const open = () =>
    new Client(new URL(url).origin, { headersTimeout: REPLY_TIMEOUT_MS, bodyTimeout: REPLY_TIMEOUT_MS });

  return (path, headers, body) =>
    new Promise((resolve, reject) => {
      const client = idle.pop() ?? open();
      const reply = { status: 0, headers: {}, text: "" };
      const chunks = [];
      client.dispatch(
        { method: "POST", path, headers, body },
        {
          onRequestStart() {},
          onResponseStart(_controller, status, replyHeaders) {
            reply.status = status;
            reply.headers = replyHeaders;
          },
          onResponseData(_controller, chunk) {
            chunks.push(chunk);
          },
          onResponseEnd() {
            idle.push(client);
            reply.text = Buffer.concat(chunks).toString();
            resolve(reply);
          },
          onResponseError(_controller, error) {
            idle.push(client);
            reject(error);
          },
        },
      );
    });
}
