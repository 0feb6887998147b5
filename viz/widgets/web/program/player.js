// A program's whole stepper, for any page: it needs an element and a recording (see programs.py).

import { account } from "./account.js";
import { createControls, createRoot } from "../controls.js";
import { clamp, html } from "../dom.js";
import { createLines } from "./lines.js";
import { createChart } from "./memory.js";

/** Returns `show(index)` and `destroy()`. `onMove(index)` hears of the reader's own moves. */
export function mount(element, data, { index = 0, onMove = () => {} } = {}) {
  const last = data.steps.length - 1;
  let shown = -1;

  const controls = createControls(last, () => shown, move);
  const listing = createLines(data.lines, visit);
  const chart = createChart(data, jump);
  const panel = html("div.mg-panel");
  panel.setAttribute("aria-live", "polite");
  const panes = html("div.mg-panes", listing.element, panel);
  const root = createRoot("Program", controls, panes, chart.element);
  root.classList.add("mg-program");

  function show(wanted) {
    const next = clamp(wanted, 0, last);
    if (next === shown) return false;
    shown = next;
    root.dataset.index = shown;
    for (const part of [controls, chart]) part.show(shown);
    listing.show(data.steps[shown]);
    panel.replaceChildren(...account(data, shown));
    return true;
  }

  function move(wanted) {
    if (show(wanted)) onMove(shown);
  }

  function jump(wanted) {
    controls.pause();
    move(wanted);
  }

  /** The next time that this line runs, or else the first. */
  function visit(line) {
    const later = data.steps.findIndex((step, i) => i > shown && step.line === line);
    const found = later >= 0 ? later : data.steps.findIndex((step) => step.line === line);
    if (found >= 0) jump(found);
  }

  function destroy() {
    controls.pause();
    listing.destroy();
    root.remove();
  }

  element.append(root);
  show(index);
  return { show, destroy };
}
