import { asArray, asObject, type JsonObject } from "../model/json.ts";
import { LIST_CHANGES, META, RPC_ERROR } from "../model/protocol.ts";
import { Refusal } from "../model/refusal.ts";
import { subscribe, textIn } from "./calls.ts";
import { ProtocolError } from "./messages.ts";
import type { Answer, McpRequest } from "./request.ts";
import { Exchange, type Outlet } from "./session.ts";

const MOST_SUBSCRIPTIONS = 1000;

function checkCount(count: number): void {
  if (count > MOST_SUBSCRIPTIONS)
    throw new ProtocolError(
      RPC_ERROR.invalidParams,
      `A client can follow at most ${MOST_SUBSCRIPTIONS} resources.`,
    );
}

function succeeded(answer: Answer): boolean {
  return !(answer instanceof Refusal) && answer.result !== undefined;
}

export async function subscribeToResource(request: McpRequest): Promise<Answer> {
  const { session } = request.exchange;
  const uri = textIn(request.params, "uri");
  checkCount(session.subscriptions.size + 1);
  const follower = new Exchange(session, undefined, undefined);
  const answer = await subscribe(request, uri, follower);
  if (succeeded(answer)) {
    session.subscriptions.get(uri)?.cancel();
    session.subscriptions.set(uri, follower.cancellation);
  }
  return answer;
}

export function unsubscribeFromResource({ exchange: { session }, params }: McpRequest): Answer {
  const uri = textIn(params, "uri");
  session.subscriptions.get(uri)?.cancel();
  session.subscriptions.delete(uri);
  return { result: {} };
}

/** `subscriptions/listen`: answered only when the client cancels it, its grant ends or Remit stops. */
export async function listen(request: McpRequest): Promise<Answer> {
  const { door, exchange, id, params } = request;
  const wanted = asObject(params.notifications);
  const lists = Object.entries(LIST_CHANGES).filter(([name]) => wanted[name] === true);
  const uris = [...new Set(asArray(wanted.resourceSubscriptions).map(String))];
  checkCount(uris.length);

  const _meta = { [META.subscriptionId]: id };
  let acknowledged = false;
  const emit = (method: string, notification: JsonObject = {}): void => {
    if (acknowledged)
      exchange.notify(method, { ...notification, _meta: { ...asObject(notification._meta), ..._meta } });
  };
  const updates: Outlet = ({ method, params: notification }) => {
    if (method === "notifications/resources/updated") emit(method, asObject(notification));
    return true;
  };
  const followers = new Map<string, Exchange>();
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });
  exchange.cancellation.onCancel = end;
  const notify = (method: string): void => void (lists.some(([, name]) => name === method) && emit(method));
  // A hosted run's grant comes back when it is renewed or restored.
  const watch = { session: exchange.session, host: door.host, notify, end: door.isLocal ? () => {} : end };
  try {
    const overload = door.watcher.add(watch);
    if (overload) return overload;
    for (const uri of uris) {
      const follower = new Exchange(exchange.session, updates, exchange.envelope);
      if (succeeded(await subscribe(request, uri, follower))) followers.set(uri, follower);
    }
    acknowledged = true;
    const notifications = {
      ...Object.fromEntries(lists.map(([name]) => [name, true])),
      resourceSubscriptions: followers.size > 0 ? [...followers.keys()] : undefined,
    };
    emit("notifications/subscriptions/acknowledged", { notifications });
    if (!exchange.cancellation.cancelled) await ended;
    return { result: { _meta } };
  } finally {
    door.watcher.remove(watch);
    for (const follower of followers.values()) follower.cancellation.cancel();
  }
}
