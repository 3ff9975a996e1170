import { BEATS } from "../demo/beats.ts";
import { renderBeat, renderClosing, renderOpening } from "../demo/render.ts";
import { type PlayedBeat, playBeat } from "../demo/scene.ts";
import { withStage } from "../demo/stage.ts";
import { type CommonOptions, EXIT, print } from "../output.ts";

export async function demo(options: CommonOptions): Promise<void> {
  // The demo has a state of its own, whatever store the user's deployment has.
  delete process.env.REMIT_DATABASE_URL;
  const show = (text: string): unknown => options.json || process.stdout.write(text);

  show(renderOpening());
  const beats: PlayedBeat[] = [];
  await withStage(async (stage) => {
    for (const beat of BEATS) {
      const played = await playBeat(beat, stage);
      beats.push(played);
      show(renderBeat(played, beats.length));
      if (!played.ok) break;
    }
  });
  const ok = beats.every((beat) => beat.ok);
  show(renderClosing(ok));
  await print(options, { ok, beats });
  if (!ok) process.exitCode = EXIT.finding;
}
