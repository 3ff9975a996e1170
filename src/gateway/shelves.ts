/** Lists of resources, templates, prompts and tasks. They are not pinned, so each granted server is asked. */

import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../model/json.ts";
import type { Tool } from "../policy/catalog.ts";
import { now } from "../store/clock.ts";
import { Cancellation } from "../upstreams/caller.ts";
import { readPages } from "../upstreams/pages.ts";
import { UpstreamFailure } from "../upstreams/upstream.ts";
import type { Upstreams } from "../upstreams/upstreams.ts";
import type { Client } from "./call.ts";
import type { Capability } from "./capability.ts";
import { type Checkpoint, GuardedCaller } from "./guarded-caller.ts";
import { entriesFor, isReadable, matchesName, promptPrefix } from "./resources.ts";
import { Outdated } from "./ticket.ts";

/** A server that takes longer is named as unavailable, and the others' entries are listed. */
const PATIENCE_MS = 8000;

export interface Shelf {
  items: JsonObject[];
  /** By server, why its entries are missing. */
  unavailable: Record<string, string>;
}

/** The part of a URI template before its first variable. */
export function stemOf(template: string): string {
  return template.split("{")[0] as string;
}

export class Shelves {
  constructor(
    private readonly upstreams: Upstreams,
    private readonly checkpoint: Checkpoint,
  ) {}

  resources(capability: Capability, client: Client): Promise<Shelf> {
    return this.#list(capability, client, "resource", "resources/list", "resources", (item, entry) =>
      isReadable(capability, entry, "uri", String(item.uri)) ? item : undefined,
    );
  }

  templates(capability: Capability, client: Client): Promise<Shelf> {
    return this.#list(
      capability,
      client,
      "resource",
      "resources/templates/list",
      "resourceTemplates",
      (item, entry) => {
        const stem = stemOf(String(item.uriTemplate));
        return entry.name.startsWith(stem) || matchesName(entry, stem) ? item : undefined;
      },
    );
  }

  prompts(capability: Capability, client: Client): Promise<Shelf> {
    return this.#list(capability, client, "prompt", "prompts/list", "prompts", (item, entry) =>
      isReadable(capability, entry, "name", String(item.name))
        ? { ...item, name: promptPrefix(capability, entry.server) + item.name }
        : undefined,
    );
  }

  /** URIs carry no server's name. Where several servers' prefixes fit alike, the one that lists the URI has it. */
  async findResource(capability: Capability, client: Client, uri: string): Promise<Tool | undefined> {
    const [first, ...others] = entriesFor(capability, "resource", (entry) => matchesName(entry, uri));
    const rivals =
      first && capability.scope.permits.has(first.id) ? others.filter(({ name }) => name === first.name) : [];
    if (!first || rivals.length === 0 || !(await this.checkpoint.isLive(capability))) return first;
    const owners = await Promise.all(
      [first, ...rivals].map(async (entry) => {
        const read = (method: string, member: string): Promise<JsonObject[]> =>
          this.read(capability, client, entry.server, method, member).catch(() => []);
        const [resources, templates] = await Promise.all([
          read("resources/list", "resources"),
          read("resources/templates/list", "resourceTemplates"),
        ]);
        return resources.some((item) => item.uri === uri) ||
          templates.some((item) => uri.startsWith(stemOf(String(item.uriTemplate))))
          ? entry
          : undefined;
      }),
    );
    return owners.find(Boolean) ?? first;
  }

  /** One server's whole list. Throws an UpstreamFailure. */
  read(
    capability: Capability,
    client: Client,
    server: string,
    method: string,
    member: string,
  ): Promise<JsonObject[]> {
    const caller = new GuardedCaller(this.checkpoint, client, server, new Cancellation());
    const reading = this.upstreams
      .get(server)
      .open(capability.grant, caller)
      .then(async (channel) => {
        try {
          return await readPages((name, params) => channel.request(name, params, caller), method, member);
        } finally {
          channel.release();
        }
      });
    const late = sleep(PATIENCE_MS, undefined, { ref: false }).then(() => {
      throw new UpstreamFailure("unknown", "is taking too long");
    });
    return Promise.race([reading, late]);
  }

  async #list(
    capability: Capability,
    client: Client,
    kind: Tool["kind"],
    method: string,
    member: string,
    show: (item: JsonObject, entry: Tool) => JsonObject | undefined,
  ): Promise<Shelf> {
    const usable = new Set(capability.usablePermits(now()).map(({ tool }) => tool));
    const entries = capability.policy.catalog.others.filter(
      (entry) => entry.kind === kind && usable.has(entry.id),
    );
    const unavailable: Shelf["unavailable"] = {};
    const lists = [...new Set(entries.map(({ server }) => server))].map(async (server) => {
      const own = entries.filter((entry) => entry.server === server);
      try {
        const items = await this.read(capability, client, server, method, member);
        const shown = items
          .map((item) => own.map((entry) => show(item, entry)).find(Boolean))
          .filter((item) => item !== undefined);
        if (shown.length > 0) await this.checkpoint.takeLabels(capability, own[0] as Tool, method);
        return shown;
      } catch (error) {
        if (error instanceof Outdated) return [];
        if (!(error instanceof UpstreamFailure)) throw error;
        unavailable[server] = `The server ${error.message}.`;
        return [];
      }
    });
    return { items: (await Promise.all(lists)).flat(), unavailable };
  }
}
