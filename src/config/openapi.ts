/** Gives a declared tool the `request` that the OpenAPI operation of the same name describes. */
import { asObject, type Json, type JsonObject, listOf } from "../model/json.ts";
import { HTTP_METHODS, isSafe, PLACEHOLDER, type Operation as Request } from "../model/operation.ts";
import { listSome } from "../model/text.ts";
import { argumentSchema, branchesOf } from "./openapi-arguments.ts";
import { type OpenApiDocument, type Operation, type Part, partOf } from "./openapi-document.ts";
import { ConfigError, collectProblems, type Path, type Place, type Problem, suggest } from "./problems.ts";
import type { ServerSpec } from "./schema.ts";

const BY_HAND = "Give the tool a `request` of its own, or leave it out.";
/** OpenAPI says that a parameter for one of these is ignored. */
const IGNORED_HEADERS = ["accept", "content-type", "authorization"];
const JSON_MEDIA = [/^application\/json\s*(?:;|$)/i, /^(?:application|\*)\/\*$/];

interface Parameter extends Part {
  name: string;
  location: string;
  required: boolean;
}

/** `placeOf` takes a path within the server. Operations that no tool names are not read. */
export function importOperations(
  server: ServerSpec,
  document: OpenApiDocument,
  placeOf: (path: Path) => Place,
): void {
  const wanted = Object.entries(server.tools).filter(([, tool]) => !tool.request);
  collectProblems(placeOf, (report) => {
    const { operations, unreadPaths } = document;
    const unread = `Paths that are defined in other files are not read: ${listSome(unreadPaths, 5)}.`;
    for (const [id] of wanted.filter(([name]) => !operations.has(name))) {
      const otherwise =
        unreadPaths.length > 0 ? unread : "Name the tool by an operationId, or give it a `request`.";
      report(
        ["tools", id],
        `${document.name} has no operation with the operationId "${id}".`,
        suggest(id, operations.keys(), otherwise),
      );
    }
  });
  const headers = [server.headers, server.reads?.headers, server.writes?.headers]
    .flatMap((map) => Object.keys(map ?? {}))
    .map((name) => name.toLowerCase());
  const problems: Problem[] = [];
  for (const [id, tool] of wanted) {
    try {
      tool.request = requestOf(document, onlyOperation(document, id), headers);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      problems.push(...error.problems.map((problem) => ({ ...problem, cause: `${id}: ${problem.cause}` })));
    }
  }
  if (problems.length > 0) throw new ConfigError(...problems);
}

function onlyOperation(document: OpenApiDocument, id: string): Operation {
  const [first, second] = document.operations.get(id) as [Operation, ...Operation[]];
  if (!second) return first;
  const cause = `${first.method} ${first.path} has the same operationId.`;
  throw document.error([...second.at, "operationId"], cause, "Give each operation an id of its own.");
}

function requestOf(document: OpenApiDocument, operation: Operation, headers: string[]): Request {
  const method = HTTP_METHODS.find((known) => known === operation.method);
  if (!method)
    throw document.error(operation.at, `Remit does not send ${operation.method}.`, "Leave the tool out.");
  const parameters = parametersOf(document, operation);
  const inPath = parameters.filter(({ location }) => location === "path");
  const inQuery = parameters.filter(({ location }) => location === "query");
  const body = document.follow(partOf(operation, "requestBody"));
  const hasBody = body.value !== undefined && body.value !== null;
  if (hasBody && isSafe({ method }))
    throw document.error(body.at, `A ${method} request cannot have a body.`, BY_HAND);
  checkHeaders(document, parameters, headers);
  checkPlaceholders(document, operation, inPath);
  checkNames(document, [...inPath, ...inQuery], hasBody);
  const schemas = (list: Parameter[]): Record<string, JsonObject> =>
    Object.fromEntries(list.map((parameter) => [parameter.name, parameterSchema(document, parameter)]));
  const { summary, description } = asObject(operation.value);
  const words = [summary, description].flatMap((text) => (typeof text === "string" && text.trim()) || []);
  return {
    method,
    path: operation.path,
    ...(words.length > 0 && { description: [...new Set(words)].join("\n\n") }),
    params: schemas(inPath),
    query: schemas(inQuery),
    ...(hasBody && { body: bodySchema(document, body) }),
    required: [
      ...inQuery.filter(({ required }) => required).map(({ name }) => name),
      ...(asObject(body.value).required === true ? ["body"] : []),
    ],
  };
}

/** The operation's own take the place of the path's. */
function parametersOf(document: OpenApiDocument, operation: Operation): Parameter[] {
  const parameters = new Map<string, Parameter>();
  for (const written of [operation.pathItem, operation].flatMap((part) =>
    document.listed(part, "parameters"),
  )) {
    const part = document.follow(written);
    const { name, in: location, required } = asObject(part.value);
    if (!name || typeof location !== "string" || !["path", "query", "header", "cookie"].includes(location)) {
      const fix = "Give it a `name`, and `in` with path, query, header or cookie.";
      throw document.error(part.at, "This is not an OpenAPI 3 parameter.", fix);
    }
    parameters.set(`${location} ${name}`, {
      ...part,
      name: String(name),
      location,
      required: required === true || location === "path",
    });
  }
  return [...parameters.values()];
}

/** Arguments never become headers, so those that the operation needs must be in the configuration. */
function checkHeaders(document: OpenApiDocument, parameters: Parameter[], headers: string[]): void {
  for (const { name, location, required, at } of parameters) {
    if (!required || location === "path" || location === "query") continue;
    const header = location === "cookie" ? "Cookie" : name;
    if ([...IGNORED_HEADERS, ...headers].includes(header.toLowerCase())) continue;
    const cause = `The ${location} "${name}" is required, and an argument cannot set one.`;
    throw document.error(at, cause, `Set ${header} in the server's \`headers\`.`);
  }
}

function checkPlaceholders(document: OpenApiDocument, { path, at }: Operation, inPath: Parameter[]): void {
  const placeholders = [...path.matchAll(PLACEHOLDER)].map(([, name]) => name as string);
  const stray = inPath.find(({ name }) => !placeholders.includes(name));
  if (stray)
    throw document.error(stray.at, `${path} has no {${stray.name}}.`, suggest(stray.name, placeholders));
  const missing = placeholders.find((placeholder) => !inPath.some(({ name }) => name === placeholder));
  if (missing !== undefined) {
    const fix = `Add { name: ${missing}, in: path, required: true, schema: { type: string } } to \`parameters\`.`;
    throw document.error(at, `No parameter describes {${missing}}.`, fix);
  }
}

function checkNames(document: OpenApiDocument, parameters: Parameter[], hasBody: boolean): void {
  const owners = new Map(hasBody ? [["body", "the request's body"]] : []);
  for (const { name, location, at } of parameters) {
    const owner = owners.get(name);
    if (owner) {
      const cause = `The ${location} parameter "${name}" and ${owner} would be the same argument.`;
      throw document.error(at, cause, BY_HAND);
    }
    owners.set(name, `the ${location} parameter`);
  }
}

function parameterSchema(document: OpenApiDocument, parameter: Parameter): JsonObject {
  const { name, location, required } = parameter;
  const usual = location === "path" ? "simple" : "form";
  const { style = usual, explode = true, content, description } = asObject(parameter.value);
  const refuse = (key: string, what: string): ConfigError =>
    document.error(
      [...parameter.at, key],
      `The ${location} parameter "${name}" ${what}, which Remit cannot send.`,
      `Remove the parameter if it is optional. Otherwise give the tool a \`request\`, with "${name}" as text.`,
    );
  if (content !== undefined) throw refuse("content", "has a media type");
  if (style !== usual) throw refuse("style", `has the style ${style}`);
  const part = partOf(parameter, "schema");
  if (part.value === undefined)
    throw document.error(
      parameter.at,
      `"${name}" has no schema.`,
      "Add, for example, `schema: { type: string }`.",
    );
  const schema = described(argumentSchema(document, name, part), description);
  const branches = (of: Part): Part[] => branchesOf(document, of, ["allOf", "anyOf", "oneOf"]);
  const typesOf = (of: Part): Json[] =>
    branches(of).flatMap(({ value }) => listOf(asObject(value).type ?? []));
  const types = typesOf(part);
  const itemTypes = branches(part).flatMap((branch) => typesOf(partOf(branch, "items")));
  if ([...types, ...itemTypes].includes("object") || itemTypes.includes("array"))
    throw refuse("schema", "holds an object or a nested list");
  if (types.includes("array") && location === "path") throw refuse("schema", "is a list");
  if (types.includes("array") && explode === false) throw refuse("explode", "is a list joined by commas");
  // The gateway takes an argument that has a default for an optional one.
  if (required) delete schema.default;
  return schema;
}

function bodySchema(document: OpenApiDocument, body: Part): JsonObject {
  const content = partOf(body, "content");
  const offered = Object.keys(asObject(content.value));
  const [media] = JSON_MEDIA.flatMap((pattern) => offered.filter((type) => pattern.test(type)));
  if (media === undefined) {
    const cause = `Remit sends only application/json, and this body takes ${listSome(offered, 5) || "nothing"}.`;
    throw document.error(
      content.at,
      cause,
      "Add application/json if the API takes it, or leave the tool out.",
    );
  }
  const part = partOf(partOf(content, media), "schema");
  const schema = part.value === undefined ? {} : argumentSchema(document, "body", part);
  return described(schema, asObject(body.value).description);
}

function described(schema: JsonObject, description: Json | undefined): JsonObject {
  return typeof description === "string" ? { ...schema, description } : schema;
}
