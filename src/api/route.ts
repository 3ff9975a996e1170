/** One entry of the API's table. The server and the OpenAPI document are both made from these. */
import type { z } from "zod";
import type { Deployment } from "../deployment/deployment.ts";
import type { Capability } from "../gateway/capability.ts";
import type { Access, Bearer } from "./access.ts";

type Method = "GET" | "POST" | "DELETE";

export interface ApiRequest<Parameter extends string = string> {
  deployment: Deployment;
  /** The agent's or person's name. */
  caller: string;
  /** What opened the route. */
  bearer?: Bearer;
  /** The only tenant that the caller may see and touch. */
  tenant?: string;
  /** For a route that a grant's token opens. */
  capability?: Capability;
  path: Record<Parameter, string>;
  query: Record<string, string>;
  body: unknown;
  idempotencyKey?: string;
}

interface Operation<Reply extends z.ZodType, Parameter extends string> {
  /** The method's name in a generated client. */
  name: string;
  summary: string;
  access: Access;
  /** The handler keeps to `tenant`. Otherwise a caller with one needs a path that names its run, plan or grant. */
  byTenant?: true;
  query?: z.ZodObject;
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
