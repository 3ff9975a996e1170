import type { Report } from "./problems.ts";
import type { ConfigSpec } from "./schema.ts";

/** A token for one audience must open nothing else. */
export function checkAudiences({ servers }: ConfigSpec, report: Report): void {
  const owners = new Map<string, string>();
  for (const [server, { audience, command, url }] of Object.entries(servers)) {
    if (audience === undefined) continue;
    const path = ["servers", server, "audience"];
    const owner = audience.startsWith("urn:remit:") ? "Remit itself" : owners.get(audience);
    if ((command ?? url) === undefined)
      report(path, "`audience` is for a server with `command` or `url`.", "Remove it.");
    else if (owner)
      report(path, `This audience belongs to ${owner}.`, "Give each server its own, such as its URL.");
    owners.set(audience, `the server ${server}`);
  }
}
