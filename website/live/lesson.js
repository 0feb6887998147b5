// What a lesson's page has besides its cells: its progress, and "Download my notebook".

import { html } from "../../viz/widgets/web/dom.js";
import { allCells, button } from "./cell.js";
import { fileLink } from "./parts.js";
import { keysUnder, noteProgress, recall } from "./store.js";

const MARKS = { right: "✓", wrong: "✗" };
const LEFT_OVER = "You wrote this for a cell that the lesson no longer has.";

const markOf = (cell) => (MARKS[cell.dataset.status] ?? "○") + (cell.doubt.hidden ? "" : "?");

export function startLesson(lesson) {
  const { number, file } = lesson.dataset;
  const exercises = allCells().filter((cell) => cell.dataset.check);
  const keys = new Set(allCells().map((cell) => cell.dataset.key));
  const leftOver = keysUnder(`${number}.`).filter((key) => !keys.has(key));
  const oldSources = leftOver.map((key) => recall(key).source);

  function download() {
    const notebook = JSON.parse(lesson.dataset.notebook);
    const sources = allCells().map((cell) => cell.source);
    for (const cell of notebook.cells) if (cell.cell_type === "code") cell.source = sources.shift();
    oldSources.forEach((source, i) => {
      notebook.cells.push({
        cell_type: "raw",
        id: `left-${i}`,
        metadata: {},
        source: `${LEFT_OVER}\n\n${source}`,
      });
    });
    fileLink(file, JSON.stringify(notebook, null, 1)).click();
  }

  const places = [...document.querySelectorAll(".my-work")];
  for (const place of places) place.append(html("span"), button("Download my notebook", download));
  places
    .at(-1)
    .after(
      ...oldSources.map((source) =>
        html("details", html("summary", LEFT_OVER), html("pre", source)),
      ),
    );

  function showProgress() {
    const right = exercises.filter((cell) => cell.dataset.status === "right").length;
    const doubted = exercises.filter(
      (cell) => cell.dataset.status === "right" && !cell.doubt.hidden,
    );
    const again = doubted.length ? `, ${doubted.length} to run again` : "";
    const said = `${right} of ${exercises.length} exercises right${again}`;
    for (const place of places) place.firstChild.textContent = said;
    noteProgress(number, right, exercises.length);
    for (const link of document.querySelectorAll(".lesson-contents a")) {
      const own = exercises.filter((cell) => `#${cell.closest("section").id}` === link.hash);
      if (own.length) link.dataset.mark = own.map(markOf).join(" ");
    }
  }
  document.addEventListener("mg-change", showProgress);
  showProgress();
}
