// Choosing a box with no pointer: a list that is out of sight until it has the focus.

import { html } from "../dom.js";

/**
 * `choices()` gives each entry's `label`, its drawn `box`, and what to do to `pick` it. The list
 * opens at the first that `isCurrent`, and `onPoint(box)` hears of each one that the reader is at.
 */
export function createBoxChooser(choices, onPoint) {
  const list = html("select");
  list.setAttribute("aria-label", "Box");
  let [entries, pointed] = [[], undefined];

  function point(box) {
    pointed?.classList.remove("mg-pointed");
    pointed = box;
    pointed?.classList.add("mg-pointed");
    if (box) onPoint(box);
  }

  list.addEventListener("focus", () => {
    entries = choices();
    list.replaceChildren(...entries.map(({ label }) => html("option", label)));
    list.selectedIndex = Math.max(entries.findIndex((each) => each.isCurrent), 0);
    point(entries[list.selectedIndex]?.box);
  });
  list.addEventListener("change", () => point(entries[list.selectedIndex].box));
  list.addEventListener("blur", () => point(undefined));
  list.addEventListener("keydown", (event) => {
    if (event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    list.closest(".mg-stepper").focus({ preventScroll: true });
    if (event.key === "Enter") entries[list.selectedIndex]?.pick();
  });

  const element = html("label.mg-chooser", list, "↑ ↓, then Enter");
  return { element, focus: () => list.focus({ preventScroll: true }) };
}
