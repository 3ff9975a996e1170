// Node.js takes longer to load the command's hundreds of modules than most commands take to run.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

/** Every command loads these. Those that face the network or hold keys stay outside, where npm can update them. */
const INLINED = ["commander", "lossless-json", "yaml", "zod"];

// The inlined CommonJS packages require Node's own modules.
const REQUIRE =
  'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);';

function licenceOf(name) {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}`;
}

/** The bundle lies as deep in dist/ as a top folder's modules do, so paths from those stay right. */
export async function bundleCommand() {
  await build({
    entryPoints: { remit: "dist/cli/main.js" },
    outdir: "dist/bin",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
    banner: { js: REQUIRE },
    logLevel: "warning",
  });
  writeFileSync("dist/bin/LICENSES.txt", INLINED.map(licenceOf).join("\n\n"));
}
