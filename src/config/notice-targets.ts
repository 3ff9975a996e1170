import type { Redactor } from "../model/secrets.ts";
import type { Config } from "./load.ts";
import { collectProblems } from "./problems.ts";
import { type Filler, filler, type Variables } from "./variables.ts";

export type WebhookTarget = { kind: "webhook"; url: URL; secret: string };
export type NoticeTarget = WebhookTarget | { kind: "slack"; url: URL };

/** Standard Webhooks asks for at least 24 bytes. */
const SECRET = /^whsec_(?:[A-Za-z\d+/]{4}){8,}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

export function resolveNoticeTargets(
  config: Config,
  variables: Variables,
  redactor: Redactor,
): Map<string, NoticeTarget> {
  return collectProblems(config.placeOf, (report) => {
    const targets = new Map<string, NoticeTarget>();
    for (const [name, { webhook, secret, slack }] of Object.entries(config.spec.notify)) {
      const fill = filler(["notify", name], variables, redactor, report);
      if (slack !== undefined && webhook === undefined && secret === undefined) {
        const url = fill.url(slack, "slack");
        // Whoever knows the URL can post.
        redactor.add(url.href);
        targets.set(name, { kind: "slack", url });
      } else if (webhook !== undefined && secret !== undefined && slack === undefined) {
        targets.set(name, webhookOf(fill, webhook, secret, redactor));
      } else {
        fill.report(
          [],
          "A notice goes either to `slack`, or to a `webhook` with its `secret`.",
          "Give exactly one of the two.",
        );
      }
    }
    return targets;
  });
}

/** By agent. */
export function resolveReviewers(
  config: Config,
  variables: Variables,
  redactor: Redactor,
): Map<string, WebhookTarget> {
  return collectProblems(config.placeOf, (report) => {
    const reviewers = new Map<string, WebhookTarget>();
    for (const [agent, { screen }] of Object.entries(config.spec.agents)) {
      if (!screen.reviewer) continue;
      const fill = filler(["agents", agent, "screen", "reviewer"], variables, redactor, report);
      reviewers.set(agent, webhookOf(fill, screen.reviewer.webhook, screen.reviewer.secret, redactor));
    }
    return reviewers;
  });
}

export function webhookOf(fill: Filler, webhook: string, secret: string, redactor: Redactor): WebhookTarget {
  const key = fill.text(secret, "secret");
  if (SECRET.test(key)) redactor.add(key);
  else
    fill.report(
      ["secret"],
      "The secret must be whsec_ and at least 24 bytes in base64.",
      'Make one with: echo "whsec_$(openssl rand -base64 32)"',
    );
  return { kind: "webhook", url: fill.url(webhook, "webhook"), secret: key };
}
