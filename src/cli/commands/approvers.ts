import { currentKey, enrol, Signatory } from "../../broker/approvals/approver-keys.ts";
import { listKeys } from "../../broker/approvals/export.ts";
import type { PlanBook } from "../../broker/approvals/plan-book.ts";
import { approvingRoles } from "../../config/plan-references.ts";
import { suggest } from "../../config/problems.ts";
import { own } from "../../model/json.ts";
import { RequestError } from "../../model/request-error.ts";
import { hasUnlistedUsers } from "../../policy/identify.ts";
import { askNewPassphrase, askPassphrase } from "../ask.ts";
import { type CommonOptions, print, usageError } from "../output.ts";
import { table } from "../table.ts";
import { operatorName, withPlans, withState } from "../with-state.ts";

export function add(options: CommonOptions & { endorsedBy?: string }, user: string): Promise<void> {
  return withPlans(options, async (book) => {
    const { users } = book.spec;
    if (!own(users, user) && !hasUnlistedUsers(book.spec)) {
      throw usageError(
        `There is no user "${user}".`,
        suggest(user, Object.keys(users), "Add them under `users`."),
      );
    }
    if (options.endorsedBy === undefined && (await book.store.approvers.current(user))) {
      const message = `${user} already has a key. To replace it, add --endorsed-by with ${user}, for the old key, or with another approver.`;
      throw new RequestError("approver_not_allowed", message);
    }
    const endorser =
      options.endorsedBy === undefined ? undefined : await unlockEndorser(book, options.endorsedBy, user);
    const key = await enrol(
      book.store.approvers,
      user,
      await askNewPassphrase(user),
      operatorName(),
      endorser,
    );
    await print(options, { user, key }, `${user} now signs with the key ${key}.`);
  });
}

async function unlockEndorser(book: PlanBook, name: string, user: string): Promise<Signatory> {
  const tenant = own(book.spec.users, user)?.tenant;
  const endorser = await book.approver(name, { user, tenant });
  if (!endorser || (endorser.tenant !== undefined && endorser.tenant !== tenant)) {
    throw new RequestError(
      "approver_not_allowed",
      `${name} cannot endorse a key for ${user}: that takes an approver of the same tenant who is not revoked.`,
    );
  }
  // Whoever endorses a key could be the one who holds it, and so must gain no role by that.
  const lacking = approvingRoles(book.spec).filter(
    (role) => own(book.spec.users, user)?.roles.includes(role) && !endorser.roles.includes(role),
  );
  if (
    name !== user &&
    (lacking.length > 0 || !approvingRoles(book.spec).some((role) => endorser.roles.includes(role)))
  ) {
    const needs = lacking.length > 0 ? `the role ${lacking.join(" and ")}` : "a role that approves";
    throw new RequestError(
      "approver_not_allowed",
      `${name} cannot endorse a key for ${user}: that takes ${needs}.`,
    );
  }
  const key = await currentKey(book.store.approvers, name);
  return Signatory.unlock(
    key,
    await askPassphrase("REMIT_ENDORSER_PASSPHRASE", `The present passphrase of ${name}:`),
  );
}

export async function list(options: CommonOptions): Promise<void> {
  const keys = listKeys(await withState(options, ({ store }) => store.approvers.all()));
  const rows = keys.approvers.map(({ user, key, current }) => [user, key, current ? "" : "replaced"]);
  await print(
    options,
    keys,
    ...(rows.length > 0 ? table(rows) : ["Nobody has a key. Make one with `remit approvers add USER`."]),
  );
}
