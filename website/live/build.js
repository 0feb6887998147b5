// `node build.js PACKAGES OUT` writes the page's scripts and its Python. See ../runtime.py.

import { createHash } from "node:crypto";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { instance } from "@viz-js/viz";
import { build } from "esbuild";
import { loadPyodide } from "pyodide";

const [packages, out] = process.argv.slice(2);
// Node.js would print the line at fault too, and all of Pyodide is on one line.
process.on("uncaughtException", (error) => (console.error(error.message), process.exit(1)));

// Only the page's own Python can make bytecode that it will accept.
const python = await loadPyodide({ env: { PYTHONHASHSEED: "0" } });
const graphviz = await instance();
python.mountNodeFS("/packages", packages);
python.mountNodeFS("/out", out);
python.globals.set("to_svg", (dot) => graphviz.renderString(dot, { format: "svg" }));
python.runPython(readFileSync("pack.py", "utf8"), { filename: "pack.py" });
copyFileSync("node_modules/pyodide/pyodide.asm.wasm", join(out, "pyodide.asm.wasm"));

// One stream packs better than a zip does, and a browser unpacks it faster than Python would. The
// name does not end in .gz, since some servers would have the browser unpack that on the way.
for (const name of ["library", "packages"]) {
  const zip = join(out, `${name}.zip`);
  writeFileSync(join(out, `${name}.bin`), gzipSync(readFileSync(zip), { level: 9 }));
  rmSync(zip);
}

const [sizes, hash] = [{}, createHash("sha256")];
for (const name of ["pyodide.asm.wasm", "library.bin", "packages.bin"]) {
  const content = readFileSync(join(out, name));
  sizes[name] = content.length;
  hash.update(content);
}
const { info } = JSON.parse(readFileSync("node_modules/pyodide/pyodide-lock.json"));
const PICTURE_STYLE = python.pyimport("minigrad.viz.render.palette").style_sheet();
const constants = { SIZES: sizes, LOCK: { info, packages: {} }, PICTURE_STYLE };

function bundle(name, format) {
  const define = Object.entries(constants).map(([key, value]) => [key, JSON.stringify(value)]);
  const options = { bundle: true, minify: true, external: ["node:*", "ws"], logLevel: "error" };
  const outfile = join(out, name);
  return build({
    entryPoints: [name],
    outfile,
    format,
    define: Object.fromEntries(define),
    ...options,
  });
}

await bundle("worker.js", "esm");
// In each address, so that a browser's cache cannot mix the files of two builds.
constants.BUILD = hash
  .update(readFileSync(join(out, "worker.js")))
  .digest("hex")
  .slice(0, 12);
await bundle("page.js", "iife"); // a page that is opened as a file may not load a module

// Python's packages carry their own licences. These are those of the scripts.
const locked = Object.entries(JSON.parse(readFileSync("package-lock.json")).packages);
const notices = locked
  .filter(([folder]) => folder && !folder.includes("esbuild"))
  .map(([folder, about]) => {
    const texts = readdirSync(folder).filter((name) => /^licen[cs]e/i.test(name));
    const title = `${folder.replace("node_modules/", "")} ${about.version}, from npm: ${about.license}`;
    return [title, ...texts.map((name) => readFileSync(join(folder, name), "utf8"))].join("\n\n");
  });
const graphvizNotice = `Graphviz ${graphviz.graphvizVersion}, from graphviz.org: Eclipse Public License`;
writeFileSync(join(out, "licences.txt"), [...notices, graphvizNotice].join("\n\n----\n\n"));
