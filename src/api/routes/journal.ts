import * as z from "zod";
import { readRequest } from "../../broker/requests.ts";
import { findBlocks } from "../../journal/query.ts";
import { verifyJournal } from "../../journal/verify.ts";
import type { TimedRecord } from "../../model/records.ts";
import { texts } from "../replies.ts";
import { type Route, route } from "../route.ts";

const word = z.string().optional();
const instant = z.iso
  .datetime({ offset: true })
  .meta({ pattern: undefined })
  .transform(Date.parse)
  .optional();

const journalQuery = z.strictObject({
  run: word,
  grant: word,
  agent: word,
  user: word,
  tool: word,
  code: word,
  kind: word,
  since: instant,
  until: instant,
  after: z.coerce.number().int().min(0).default(0).describe("The `next` of the page before."),
  limit: z.coerce.number().int().min(1).max(10_000).default(1000).describe("The last commit is given whole."),
});

export const JOURNAL_ROUTES: Route[] = [
  route("GET /v1/journal", {
    name: "findRecords",
    summary: "Read the journal's records, oldest first",
    access: "auditor",
    byTenant: true,
    query: journalQuery,
    status: 200,
    reply: z.object({ records: z.array(z.unknown()), next: z.int().optional() }),
    async handle({ deployment: { site, identities }, tenant, query }) {
      const { since, until, after, limit, ...filter } = readRequest(journalQuery, query);
      const records: TimedRecord[] = [];
      for await (const block of findBlocks(site.state.store, {
        ...filter,
        sinceMs: since,
        untilMs: until,
        afterSeq: after,
      })) {
        records.push(
          ...(await identities.tenancy.filter(tenant, block.records, ({ run }) => ({
            kind: "run",
            id: run,
          }))),
        );
        if (records.length >= limit) return { records, next: block.seq };
      }
      return { records };
    },
  }),
  route("GET /v1/journal/verification", {
    name: "verifyJournal",
    summary: "Check every chain against the signed checkpoints",
    access: "auditor",
    status: 200,
    reply: z.object({
      ok: z.boolean(),
      records: z.int(),
      chains: z.int(),
      checkpoints: z.int(),
      unsigned: z.int().describe("Records newer than their chain's last checkpoint."),
      archived: z.int().optional().describe("The blocks up to this one are in archives, and were not read."),
      problems: texts,
    }),
    handle: ({ deployment }) => verifyJournal(deployment.site.state.store),
  }),
];
