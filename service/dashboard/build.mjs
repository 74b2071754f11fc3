import { cp, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = "../kref/api/static";

const { metafile } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/index.css", out: "app" },
  ],
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  loader: { ".woff2": "file" },
  assetNames: "[name]",
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
});
await cp("public", outdir, { recursive: true });

// The bundle redistributes its libraries and its font, so their licences travel with it.
const packages = new Set(
  Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
  ),
);
const licences = await Promise.all(
  [...packages].sort().map(async (folder) => {
    const text = await readFile(`${folder}/LICENSE`, "utf8");
    return `${folder.replace("node_modules/", "")}\n\n${text}`;
  }),
);
await writeFile(`${outdir}/licences.txt`, licences.join(`\n${"-".repeat(80)}\n`));
