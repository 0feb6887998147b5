// The whole stepper, for any page: it needs an element and a recording (see recording.py).

import { createControls } from "./controls.js";
import { clamp, html } from "./dom.js";
import { createGraph, legend } from "./graph.js";
import { explain } from "./panel.js";

/** Returns `show(index)` and `destroy()`. `onMove(index)` hears of the reader's own moves. */
export function mount(element, recording, { index = 0, onMove = () => {} } = {}) {
  const last = recording.steps.length - 1;
  let shown = -1;

  const graph = createGraph(recording, move);
  const controls = createControls(last, () => shown, move);
  const panel = html("div.mg-panel");
  panel.setAttribute("aria-live", "polite");
  const left = html("div.mg-left", graph.element, legend());
  const root = html("div.mg-stepper", controls.element, html("div.mg-panes", left, panel));
  root.tabIndex = 0;
  root.setAttribute("role", "group");
  root.setAttribute("aria-label", "Backward pass");
  // Otherwise JupyterLab takes the arrow keys, and selects another cell.
  root.dataset.lmSuppressShortcuts = "true";
  root.addEventListener("keydown", controls.onKey);

  function show(wanted) {
    const next = clamp(wanted, 0, last);
    if (next === shown) return false;
    shown = next;
    root.dataset.index = shown;
    graph.show(shown);
    controls.show(shown);
    panel.replaceChildren(...explain(recording, shown));
    return true;
  }

  function move(wanted) {
    if (show(wanted)) onMove(shown);
  }

  function destroy() {
    controls.pause();
    graph.destroy();
    root.remove();
  }

  element.append(root);
  show(index);
  return { show, destroy };
}
