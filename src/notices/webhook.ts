import { Webhook } from "standardwebhooks";
import { type Dispatcher, request } from "undici";
import { now } from "../store/clock.ts";

/** Posts JSON, signed as Standard Webhooks says where there is a secret. Redirects are not followed. */
export function postJson(
  { url, secret }: { url: URL; secret?: string },
  id: string,
  body: string,
  limits: Pick<Dispatcher.RequestOptions, "signal" | "headersTimeout" | "bodyTimeout">,
): Promise<Dispatcher.ResponseData> {
  const sentAt = new Date(now());
  const signature = secret !== undefined && {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(sentAt.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, sentAt, body),
  };
  return request(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...signature },
    body,
    ...limits,
  });
}
