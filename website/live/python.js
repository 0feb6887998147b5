// The page's side of worker.js. Python starts with the first job, and again after it has ended.

import { html } from "../../viz/widgets/web/dom.js";

export const FOLDER = new URL(".", document.currentScript.src);
export const canRun = location.protocol !== "file:";

export function howToServe() {
  const site = decodeURIComponent(new URL("..", FOLDER).pathname).replace(/\/$/, "");
  const onWindows = /^\/\w:/.test(site);
  const folder = onWindows ? `"${site.slice(1)}"` : `'${site.replaceAll("'", "'\\''")}'`;
  const page = location.href.slice(new URL("..", FOLDER).href.length);
  const href = `http://127.0.0.1:8000/${page}`;
  return [
    "A page that is opened as a file may not start Python. Run ",
    html("code", `${onWindows ? "py" : "python3"} -m http.server -b 127.0.0.1 -d ${folder}`),
    " and ",
    Object.assign(html("a", "open this page from there"), { href }),
    ". What you typed here does not go along, so copy it first.",
  ];
}

// From Python's start on, the page runs no script that is written into its HTML, and neither it
// nor the worker can reach another site. This backs up the cleaning in parts.js.
const POLICY =
  "default-src 'self' data: blob:; script-src 'self' 'unsafe-eval'; worker-src 'self' blob:; " +
  "style-src 'self' 'unsafe-inline'; frame-src 'none'; object-src 'none'; base-uri 'none'";
let worker, policy;
let jobs = []; // the first is running

function start() {
  const meta = { httpEquiv: "Content-Security-Policy", content: POLICY };
  policy ??= document.head.appendChild(Object.assign(document.createElement("meta"), meta));
  // Only a worker that is made from a blob is bound by the page's policy.
  const code = `import ${JSON.stringify(new URL(`worker.js?${BUILD}`, FOLDER))};`;
  const address = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  const made = new Worker(address, { type: "module" });
  let started = false;
  function lose(reason) {
    if (made !== worker) return;
    const [before, after] = started
      ? ["Python crashed", "It starts again when you press Run."]
      : ["Python could not be loaded", "Check the connection, and press Run or reload the page."];
    const hint = /call stack|recursion/.test(reason)
      ? " Does a method call itself without end?"
      : "";
    stop(`${before}: ${reason}.${hint} ${after}`);
  }
  made.onerror = (event) => lose(event.message ?? "worker.js did not arrive");
  made.onmessage = ({ data }) => {
    if (made !== worker || !jobs.length || typeof data !== "string") return;
    const message = JSON.parse(data);
    if (message.kind === "started") return (started = true);
    if (message.kind === "lost") return lose(message.reason);
    if (message.kind !== "done") return jobs[0].hear(message);
    jobs.shift().resolve();
    sendFirst();
  };
  jobs[0].hear({ kind: "progress", fraction: 0 });
  return made;
}

function sendFirst() {
  if (jobs.length) (worker ??= start()).postMessage(JSON.stringify(jobs[0].job));
}

/** `hear` gets each message on the way. The promise is rejected if Python ends first. */
export function ask(job, hear) {
  return new Promise((resolve, reject) => {
    if (jobs.push({ job, hear, resolve, reject }) === 1) sendFirst();
  });
}

export function stop(reason = "Python was stopped. It starts again when you press Run.") {
  worker?.terminate();
  worker = null;
  for (const { reject } of jobs.splice(0)) reject(new Error(`${reason} Your code is kept.`));
}
