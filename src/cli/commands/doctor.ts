import { loadConfig } from "../../config/load.ts";
import type { Problem } from "../../config/problems.ts";
import { type Checkup, examine } from "../../deployment/checkup.ts";
import { plural } from "../../model/text.ts";
import { type CommonOptions, EXIT, print } from "../output.ts";
import { type PersonOptions, personOf, userTokenFromEnvironment } from "../person.ts";
import { withState } from "../with-state.ts";

export async function doctor(options: CommonOptions & PersonOptions & { timeout: number }): Promise<void> {
  const config = loadConfig(options.config);
  const asker = { person: personOf(options, () => config), userTokenOf: userTokenFromEnvironment };
  const checkup = await withState(options, (state) => examine(config, state, options.timeout, asker));
  const count = [checkup, ...checkup.servers].flatMap(({ findings }) => findings).length;
  const summary = count === 0 ? "Nothing is wrong." : `${plural(count, "finding")}.`;
  await print(options, { ok: count === 0, ...checkup }, ...describe(checkup), summary);
  if (count > 0) process.exitCode = EXIT.finding;
}

function describe({ servers, findings }: Checkup): string[] {
  return [
    ...servers.flatMap(({ server, tools, headers, findings, sql }) => [
      `${server}: ${findings.length === 0 ? "ok" : "not ok"}` +
        (tools === undefined ? "" : `, offers ${plural(tools, "tool")}`) +
        (headers.length === 0 ? "" : ` (headers: ${headers.join(", ")})`),
      ...findings.flatMap(describeFinding),
      ...(sql?.split("\n").map((line) => `      ${line}`) ?? []),
    ]),
    ...(findings.length === 0 ? [] : ["Rules and files:", ...findings.flatMap(describeFinding)]),
  ];
}

function describeFinding({ file, line, cause, fix }: Problem): string[] {
  return [`  ${file ? `${file}:${line ?? 1}: ` : ""}${cause}`, `    ${fix}`];
}
