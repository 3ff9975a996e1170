import { Webhook } from "standardwebhooks";
import { type Dispatcher, request } from "undici";

/** Posts JSON, signed as Standard Webhooks says where there is a secret. Redirects are not followed. */
export function postJson(
  { url, secret }: { url: URL; secret?: string },
  id: string,
  body: string,
  limits: Pick<Dispatcher.RequestOptions, "signal" | "headersTimeout" | "bodyTimeout">,
): Promise<Dispatcher.ResponseData> {
  const now = new Date();
  const signature = secret !== undefined && {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, now, body),
  };
  return request(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...signature },
    body,
    ...limits,
  });
}
