/** One report, for people, for scripts, for code scanning and as a picture. */
import { IMPLEMENTATION } from "../../model/protocol.ts";
import { plural } from "../../model/text.ts";
import { describeColumns, describeFilters } from "../reach.ts";
import { remember } from "../remember.ts";
import { boundText } from "./bounds.ts";
import { type Finding, KINDS } from "./findings.ts";
import type { ToolReach, WorstCase } from "./worst-case.ts";

export interface CheckReport {
  policy: string;
  agents: WorstCase[];
  findings: Finding[];
}

export function levelOf({ kind }: Finding): string {
  return KINDS[kind].level;
}

export function asJson({ policy, agents, findings }: CheckReport): object {
  return {
    policy,
    agents: agents.map(({ bounds, ...worst }) => ({
      ...worst,
      bounds: bounds.map(({ quantity, run, day, dayEach }) => ({
        quantity,
        run: boundText(quantity, run),
        day: boundText(quantity, day),
        ...(dayEach && { [`day_per_${dayEach.per}`]: boundText(quantity, dayEach.most) }),
      })),
      tools: worst.tools.map(({ withoutPerson, ...tool }) => ({ ...tool, without_person: withoutPerson })),
    })),
    findings: findings.map((finding) => ({ ...finding, level: levelOf(finding) })),
  };
}

export function asText({ agents, findings }: CheckReport): string[] {
  const lines = new Map<string | undefined, string[]>();
  const shown = (agent: string | undefined): string[] => remember(lines, agent, (): string[] => []);
  for (const finding of findings.filter(({ kind }) => kind !== "free_arguments"))
    shown(finding.agent).push(`  ${levelOf(finding).padEnd(7)} ${finding.source}  ${finding.message}`);
  const count = (level: string): string =>
    plural(findings.filter((finding) => levelOf(finding) === level).length, level);
  return [
    ...agents.flatMap((worst) => [
      `${worst.agent}, at worst:`,
      ...boundLines(worst),
      ...worst.tools.flatMap(toolLines),
      ...shown(worst.agent),
      "",
    ]),
    ...shown(undefined),
    `${count("error")}, ${count("warning")}.`,
  ];
}

function boundLines({ bounds, destinations }: WorstCase): string[] {
  const lines = bounds
    .filter(({ run }) => run !== 0n)
    .map(({ quantity, run, day, dayEach }) => {
      const each = dayEach ? ` (${boundText(quantity, dayEach.most)} per ${dayEach.per})` : "";
      return `  ${quantity.replace(".", " ").padEnd(13)} ${boundText(quantity, run)} per run, ${boundText(quantity, day)} per day${each}`;
    });
  return [
    ...(lines.length > 0 ? lines : ["  spends, sends and writes nothing"]),
    ...(destinations.length > 0 ? [`  destinations  ${destinations.join(", ")}`] : []),
  ];
}

function toolLines(reach: ToolReach): string[] {
  const { step, tool, effect, limits, calls, approval, tables, columns, where, scan, fields, rows, free } =
    reach;
  const terms = [effect, calls !== undefined && plural(calls, "call"), approval && `needs ${approval}`];
  const extent = {
    tables: tables?.join(", "),
    "only the columns": columns && describeColumns(columns),
    "only rows where": where && describeFilters(where),
    "rows scanned": scan,
    "rows shown": rows,
    "fields shown": fields?.join(", "),
    free: free?.join(", "),
  };
  return [
    `  ${step}: ${tool} (${terms.filter(Boolean).join("; ")})`,
    ...[...Object.entries(limits), ...Object.entries(extent)]
      .filter(([, value]) => value)
      .map(([name, value]) => `      ${name}: ${value}`),
  ];
}

/** SARIF 2.1.0. `folder` is the way from the repository's root to the configuration. */
export function asSarif({ findings }: CheckReport, folder: string): object {
  const rules = Object.entries(KINDS).map(([id, { level, title }]) => ({
    id,
    shortDescription: { text: title },
    defaultConfiguration: { level },
  }));
  const results = findings.map((finding) => {
    const [, file = "", line] = /^(.*):(\d+)$/s.exec(finding.source) ?? [];
    const uri = [...folder.split(/[\\/]/), ...file.split("/")]
      .filter(Boolean)
      .map(encodeURIComponent)
      .join("/");
    // In a SARIF message, brackets make links and braces make placeholders.
    const text = `${finding.agent ? `${finding.agent}: ` : ""}${finding.message}`
      .replace(/[[\]\\]/g, "\\$&")
      .replace(/[{}]/g, "$&$&");
    return {
      ruleId: finding.kind,
      level: levelOf(finding),
      message: { text },
      locations: [{ physicalLocation: { artifactLocation: { uri }, region: { startLine: Number(line) } } }],
    };
  });
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { ...IMPLEMENTATION, rules } }, results }],
  };
}

export function asMermaid({ agents }: CheckReport): string[] {
  // Names stay text: anything but the plainest characters is written as its code.
  const quoted = (text: string): string =>
    `"${text.replace(/[^\p{L}\p{N} ._:-]/gu, (character) => `#${character.codePointAt(0)};`)}"`;
  const lines = agents.flatMap(({ agent, steps, tools, paths }, index) => {
    const ids = new Map<string, string>();
    const id = (...key: string[]): string =>
      ids.get(key.join("\n")) ??
      (ids.set(key.join("\n"), `a${index}n${ids.size}`).get(key.join("\n")) as string);
    const flows = paths
      .filter(({ outside }) => outside)
      .flatMap(({ label, from, steps: route, to, approved }) => {
        const target = tools.some(({ step, tool }) => step === route.at(-1) && tool === to)
          ? id(route.at(-1) ?? "", to)
          : id(route.at(-1) ?? "");
        return from.map(
          (tool) =>
            `    ${id(route[0] ?? "", tool)} -. ${quoted(approved ? `${label}, if approved` : label)} .-> ${target}`,
        );
      });
    return [
      `  subgraph a${index}[${quoted(agent)}]`,
      ...steps.map(
        ({ name, reachable, delegates }) =>
          `    ${id(name)}([${quoted(delegates ? `${name}, delegates` : name)}])${reachable ? "" : ":::unreachable"}`,
      ),
      ...steps.flatMap(({ name, next }) => next.map((other) => `    ${id(name)} ==> ${id(other)}`)),
      ...tools.map(
        ({ step, tool, effect, approval }) =>
          `    ${id(step)} --- ${id(step, tool)}[${quoted(approval ? `${tool}, approved` : tool)}]:::${effect}`,
      ),
      ...new Set(flows),
      "  end",
    ];
  });
  const styles = {
    write: "stroke:#b7791f,stroke-width:2px",
    irreversible: "stroke:#c53030,stroke-width:3px",
    unreachable: "stroke-dasharray:4",
  };
  return [
    "flowchart LR",
    ...lines,
    ...Object.entries(styles).map(([name, style]) => `  classDef ${name} ${style}`),
  ];
}
