/** What a beat does on the stage. Each action writes down what happened, and throws if that is not what the beat claims. */
import { asObject, type Json, type JsonObject, stringifyJson } from "../../model/json.ts";
import type { RefusalCode } from "../../model/refusal.ts";
import { messageOf } from "../../model/text.ts";
import type { Stage } from "./stage.ts";

export interface Line {
  /** Who acts, or Remit's verdict. */
  label: string;
  text: string;
}

export interface Beat {
  title: string;
  play(scene: Scene): Promise<unknown>;
}

export interface PlayedBeat {
  title: string;
  ok: boolean;
  lines: Line[];
}

export class Scene {
  readonly lines: Line[] = [];

  constructor(readonly stage: Stage) {}

  say(label: string, text: string): void {
    this.lines.push({ label, text });
  }

  expect(holds: boolean, claim: string): void {
    if (!holds) throw new Error(`Expected that ${claim}.`);
  }

  async sees(...expected: string[]): Promise<void> {
    const names = (await this.stage.agent.listTools()).tools.map(({ name }) => name).sort();
    this.say("agent", `sees ${names.join(", ")}`);
    this.expect(names.join() === expected.join(), `the agent sees only ${expected.join(", ")}`);
  }

  async allowed(name: string, args: JsonObject): Promise<JsonObject> {
    const { isError, structuredContent } = await this.#call(name, args);
    this.expect(!isError, "the call succeeds");
    return asObject(structuredContent as Json);
  }

  async refused(code: RefusalCode, name: string, args: JsonObject, caller?: string): Promise<JsonObject> {
    const before = this.#receivedOf(name);
    const refusal = refusalIn(await this.#call(name, args, caller));
    this.expect(refusal.code === code, `the call is refused with ${code}`);
    this.#expectUnsent(name, before);
    return refusal;
  }

  /** The token itself is refused, so the client throws. */
  async turnedAway(name: string, args: JsonObject): Promise<void> {
    const before = this.#receivedOf(name);
    const failure: unknown = await this.#call(name, args).catch((error: unknown) => error);
    const { status, text } = asObject((failure as { data?: Json }).data);
    this.expect(status === 401, "the token is refused with HTTP 401");
    this.say("refused", `HTTP ${status}: ${withoutVerdict(JSON.parse(String(text)).error.message)}`);
    this.#expectUnsent(name, before);
  }

  async #call(name: string, args: JsonObject, caller = "agent"): Promise<JsonObject> {
    this.say(caller, `${name} ${stringifyJson(args)}`);
    const result = await this.stage.agent.callTool({ name, arguments: args });
    const text = result.content.map((block) => (block.type === "text" ? block.text : block.type)).join(" ");
    this.say(refusalIn(result as JsonObject).code ? "refused" : "allowed", withoutVerdict(text));
    return result as JsonObject;
  }

  /** By tool, since the preview of a refused call may still reach the shop. */
  #receivedOf(name: string): number {
    return this.stage.callsReceived().filter((call) => name.endsWith(`__${call.split(" ")[0]}`)).length;
  }

  #expectUnsent(name: string, callsBefore: number): void {
    this.expect(this.#receivedOf(name) === callsBefore, "the server never sees the call");
  }
}

function refusalIn(result: JsonObject): JsonObject {
  return asObject(asObject(result._meta)["remit/refusal"]);
}

function withoutVerdict(message: string): string {
  return message.replace(/^Refused: /, "");
}

export async function playBeat({ title, play }: Beat, stage: Stage): Promise<PlayedBeat> {
  const scene = new Scene(stage);
  try {
    await play(scene);
    return { title, ok: true, lines: scene.lines };
  } catch (error) {
    scene.say("FAILED", messageOf(error));
    return { title, ok: false, lines: scene.lines };
  }
}
