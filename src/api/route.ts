/** One entry of the API's table. The server and the OpenAPI document are both made from these. */
import type { z } from "zod";
import type { Deployment } from "../deployment/deployment.ts";
import type { Capability } from "../gateway/capability.ts";

type Method = "GET" | "POST" | "DELETE";

/** `grant`: the token of the grant that the path names. `run`: any grant's token or an agent's credential, which the broker then judges. */
export type Access = "anyone" | "agent" | "operator" | "grant" | "run";

export interface ApiRequest<Parameter extends string = string> {
  deployment: Deployment;
  /** The agent's or operator's name. */
  caller: string;
  /** For a route that a grant's token opens. */
  capability?: Capability;
  path: Record<Parameter, string>;
  body: unknown;
  idempotencyKey?: string;
}

interface Operation<Reply extends z.ZodType, Parameter extends string> {
  /** The method's name in a generated client. */
  name: string;
  summary: string;
  access: Access;
  /** The handler validates the body, so that the broker can record a bad one. */
  body?: z.ZodType;
  /** It honours `Idempotency-Key`. */
  keyed?: true;
  status: 200 | 201 | 204;
  reply?: Reply;
  handle(request: ApiRequest<Parameter>): Promise<z.input<NoInfer<Reply>>>;
}

export interface Route extends Operation<z.ZodType, string> {
  method: Method;
  path: string;
}

type ParametersOf<Path extends string> = Path extends `${string}:${infer Rest}`
  ? Rest extends `${infer Name}/${infer Tail}`
    ? Name | ParametersOf<Tail>
    : Rest
  : never;

export function route<Line extends `${Method} /${string}`, Reply extends z.ZodType = z.ZodType>(
  line: Line,
  operation: Operation<Reply, ParametersOf<Line>>,
): Route {
  const [method, path] = line.split(" ") as [Method, string];
  return { method, path, ...operation };
}
