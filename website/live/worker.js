// Python lives in this worker, so that the page can end it. It is sent a job for ../session.py,
// and answers with messages in JSON, of which the last is "done" or "lost".

import { instance } from "@viz-js/viz";
import { loadPyodide } from "pyodide";
import createPyodideModule from "pyodide/pyodide.asm.mjs";

const tell = (message) => postMessage(JSON.stringify(message));
const total = Object.values(SIZES).reduce((sum, size) => sum + size);
let received = 0;

/** The response at once, and a promise that all of it arrives. */
async function download(name) {
  const { search } = new URL(import.meta.url);
  const response = await fetch(new URL(name + search, import.meta.url));
  if (!response.ok) throw new Error(`${name} gave status ${response.status}`);
  const [body, counted] = response.body.tee();
  async function count(reader) {
    let size = 0;
    for (let piece; (piece = (await reader.read()).value); size += piece.length) {
      tell({ kind: "progress", fraction: (received += piece.length) / total });
    }
    if (size !== SIZES[name]) throw new Error(`${name} is not the file that this page expects`);
  }
  const content = name.endsWith(".bin") ? body.pipeThrough(new DecompressionStream("gzip")) : body;
  const headers = { "content-type": "application/wasm" }; // not every server knows it
  const whole = count(counted.getReader());
  whole.catch(() => {}); // `start` reports it, once each file has begun
  return [new Response(content, { headers }), whole];
}

/**
 * Freeing an object frees what it holds, one call inside the other, and a browser's stack ends
 * after about 1,000 of those. A graph is such a chain, whether minigrad made it or a student's own
 * class. CPython puts deep objects aside for later, but it cannot see this stack. So do it here,
 * in the one function that frees the instances of every Python class.
 */
function freeChainsInALoop(python) {
  const [c, TP_DEALLOC, DEEPEST] = [python._module, 52, 50];
  const slot = c._PyType_GetSlot(python.runPython("id(__import__('pathlib').Path)"), TP_DEALLOC);
  const [free, later] = [c.wasmTable.get(slot), []];
  let depth = 0;
  function freeNowOrLater(object) {
    if (depth >= DEEPEST && c._PyObject_IS_GC(object)) {
      c._PyObject_GC_UnTrack(object); // the collector must not meet it while it waits
      later.push(object);
      return;
    }
    depth++;
    free(object);
    while (depth === 1 && later.length) free(later.pop());
    depth--;
  }
  c.wasmTable.set(slot, c.wasmTable.get(c.addFunction(freeNowOrLater, "vi")));
}

async function start() {
  const downloads = await Promise.all(Object.keys(SIZES).map(download));
  const files = Object.fromEntries(Object.keys(SIZES).map((name, i) => [name, downloads[i][0]]));
  // Pyodide fetches its own two files, with no progress to show, and waits for ever if one fails.
  const usualFetch = self.fetch;
  self.fetch = async (address) => files[String(address).split("/").pop()];
  const indexURL = new URL(".", import.meta.url).href;
  const [python, graphviz, packages] = await Promise.all([
    loadPyodide({
      indexURL,
      stdLibURL: `${indexURL}library.bin`,
      createPyodideModule,
      lockFileContents: LOCK,
    }),
    instance(),
    files["packages.bin"].arrayBuffer(),
    ...downloads.map(([, whole]) => whole),
  ]);
  self.fetch = usualFetch;
  freeChainsInALoop(python);
  const extractDir = python.runPython("__import__('site').getsitepackages()[0]");
  python.unpackArchive(packages, "zip", { extractDir });
  const toSvg = (dot) => graphviz.renderString(dot, { format: "svg" });
  return python.pyimport("website.session").Session((text) => postMessage(text), toSvg);
}

let session;
onmessage = async ({ data: job }) => {
  try {
    session ??= await start();
    tell({ kind: "started" });
    session.answer(job);
    tell({ kind: "done" });
  } catch (error) {
    tell({
      kind: "lost",
      reason: String(error.message ?? error)
        .trim()
        .split("\n")
        .pop(),
    });
  }
};
