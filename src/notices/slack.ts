import { asArray, asObject, type JsonObject, parseJson } from "../model/json.ts";
import { makeVisible } from "../model/text.ts";

/** A notice in the format of Slack's incoming webhooks. Names in it come from outside, and stay text. */
export function slackMessage(body: string): string {
  const data = asObject(asObject(parseJson(body)).data);
  const lines = data.anomaly ? anomalyLines(data) : planLines(data);
  const text = lines.map(makeVisible).join("\n");
  // The notification text is always read as markup, in which only these three characters can start a link or a mention.
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return JSON.stringify({
    text: escaped,
    blocks: [{ type: "section", text: { type: "plain_text", text: escaped, emoji: false } }],
  });
}

function planLines({
  plan,
  state,
  agent,
  user,
  tool,
  cost,
  needs,
  decided_by,
  expires_at,
}: JsonObject): string[] {
  const spend = Object.entries(asObject(cost)).flatMap(([quantity, amount]) =>
    quantity.startsWith("spend.") ? `${amount} ${quantity.slice(6)}` : [],
  );
  const call = `${agent} for ${user}: ${tool}${spend.length > 0 ? `, ${spend.join(" + ")}` : ""}`;
  const deciders = asArray(decided_by).join(", ");
  return state === "pending"
    ? [
        `Approval needed. ${call}.`,
        `It needs ${needs}, before ${expires_at}.`,
        `Review it with: remit plans ${plan}`,
      ]
    : [`Plan ${plan} is ${state}${deciders && state !== "cancelled" ? ` by ${deciders}` : ""}. ${call}.`];
}

function anomalyLines({ run, agent, user, reason, suspended }: JsonObject): string[] {
  return [
    `Anomaly. The run ${run} of ${agent} for ${user} had ${reason}.`,
    suspended ? `It is suspended until: remit restore run ${run}` : `Stop it with: remit revoke run ${run}`,
  ];
}
