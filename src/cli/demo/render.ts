/** The demo as a terminal shows it. */
import { styleText } from "node:util";
import { makeVisible } from "../../model/text.ts";
import type { Line, PlayedBeat } from "./scene.ts";

type Style = Parameters<typeof styleText>[0];

const LABEL_STYLES: Record<string, Style> = { allowed: "green", refused: "red", FAILED: ["bold", "red"] };
const LABEL_WIDTH = 15;
const WORDS_OF_ONE_ROW = /\S.{0,61}(?= |$)|\S+/g;

function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

export function renderOpening(): string {
  return `${paint("bold", "Remit demo")}
A scripted agent handles a refund with the official MCP client. Between it and
the shop stands the real gateway, which alone holds the shop's key.
`;
}

export function renderBeat({ title, lines }: PlayedBeat, number: number): string {
  return `\n${paint("bold", `${number}. ${title}`)}\n${lines.map(renderLine).join("")}`;
}

export function renderClosing(ok: boolean): string {
  return ok
    ? "\nThe rules are in examples/shop/remit.yaml. To write your own, see README.md.\n"
    : "\nThe demo did not go as it should.\n";
}

function renderLine({ label, text }: Line): string {
  const rows = makeVisible(text).match(WORDS_OF_ONE_ROW) ?? [];
  const margin = paint(LABEL_STYLES[label] ?? "dim", label.padStart(LABEL_WIDTH));
  return `${margin}  ${rows.join(`\n${" ".repeat(LABEL_WIDTH)}  `)}\n`;
}
