// Bundles the page into the folder given: each file plain and gzipped, with the libraries' licences.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const root = fileURLToPath(new URL(".", import.meta.url));
const read = (...path) => readFileSync(join(root, ...path), "utf8");

const { outputFiles, metafile } = buildSync({
  absWorkingDir: root,
  entryPoints: { app: "src/main.tsx" },
  outdir: "dist",
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
  format: "esm",
  target: ["chrome123", "firefox124", "safari17.5"],
  jsx: "automatic",
  jsxImportSource: "preact",
  tsconfigRaw: {},
  banner: { js: "/*! Includes open-source libraries: see licenses.txt beside this file. */" },
});

const files = Object.fromEntries(outputFiles.map((file) => [basename(file.path), file.text]));
files["icon.svg"] = read("src/icon.svg");
const version = createHash("sha256").update(Object.values(files).join()).digest("hex").slice(0, 12);
files["index.html"] = read("src/index.html").replaceAll("VERSION", version);

const libraries = new Set(
  Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? [],
  ),
);
files["licenses.txt"] = [...libraries]
  .map((name) => `${name}\n\n${read("node_modules", name, "LICENSE")}`)
  .join("\n\n");

const out = process.argv[2];
mkdirSync(out, { recursive: true });
for (const [name, text] of Object.entries(files)) {
  writeFileSync(join(out, name), text);
  writeFileSync(join(out, `${name}.gz`), gzipSync(text, { level: 9 }));
}
