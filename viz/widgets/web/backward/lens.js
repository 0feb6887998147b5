// The lens covers the graph with one box's tiles, value beside gradient, and lets a cell be chosen.
// It shows the pass as it stands at the step on show, and never moves the stepper.

import { button, clamp, html } from "../dom.js";
import { elementName } from "../numbers.js";
import { note } from "../parts.js";
import { createEnlarged } from "./enlarged.js";
import { gradientSoFar } from "./terms.js";
import { totalOf, trace } from "./trace.js";

const KEYS = "Arrows choose a cell, Page Up and Down a tile, Enter its terms. Backspace goes back.";
const NO_NUMBERS = "This stepper does not hold all its numbers. Use plots.tiles or viz.explain.";
const NOT_KEPT = "Its value was changed, or not kept. To keep it, use viz.remember().";

/** The cell to start at: the first that is not finite, or else the largest. */
function strongest({ numbers }) {
  const sizes = numbers.map((x) => (typeof x === "string" ? Infinity : Math.abs(x)));
  return sizes.indexOf(Math.max(...sizes));
}

function actOnKey(event, actions) {
  const { key, altKey, ctrlKey, metaKey, shiftKey } = event;
  if (!(key in actions) || altKey || ctrlKey || metaKey || shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
  actions[key]();
}

/** `onChange()` asks for the lens and the right pane to be drawn again. */
export function createLens(recording, onChange) {
  const { steps, values, names, value_of = {} } = recording;
  const element = html("div.mg-lens");
  element.tabIndex = 0;
  element.setAttribute("role", "group");
  element.setAttribute("aria-label", "Tiles");
  const takeKeys = () => element.focus({ preventScroll: true });
  let trail = []; // the `box` and `cell` of each element on the way to the loss; the last is on show
  let drawn; // the `box` on show: its `gradient` so far, and its `tiles` if it has numbers
  let story; // what the right pane says of the chosen cell

  function go(newTrail) {
    trail = newTrail;
    onChange();
    (trail.length > 0 ? element : element.closest(".mg-stepper")).focus({ preventScroll: true });
  }

  const choose = (cell) => go([...trail.slice(0, -1), { box: drawn.box, cell }]);
  const onFollow = (box, cell) => go([...trail, { box, cell }]);

  function draw(box, shown) {
    const [value, gradient] = [values[value_of[box]], gradientSoFar(recording, box, shown)];
    const all = [
      ["value", value],
      [gradient.isSum ? "gradient" : "latest gradient", gradient.value],
    ];
    const known = all.filter(([, each]) => each?.numbers?.length);
    const tiles = known.length > 0 && createEnlarged(names[box], known, element, choose);
    const { shape = [] } = value ?? gradient.value ?? {};
    const size = shape.length > 0 && `(${shape.join(", ")}${shape.length > 1 ? "" : ","})`;
    const close = button("Back to the graph", "✕ graph", () => go([]));
    const parts = [
      html("div.mg-title", html("strong", names[box]), html("span.mg-faint", size), close),
      ...(tiles.parts ?? []),
      !value && note(NOT_KEPT),
      !gradient.value && box in steps[0].changes && note("No gradient has arrived yet."),
      all.some(([, each]) => each?.lines && !each.numbers) && note(NO_NUMBERS),
      html("div.mg-keys", KEYS),
    ];
    element.replaceChildren(...parts.filter(Boolean));
    return { box, shown, gradient, tiles, start: tiles && strongest(known.at(-1)[1]) };
  }

  function explainCell(chosen) {
    const { gradient, tiles } = drawn;
    const back = ({ label }, i) =>
      button(`Back to ${label}`, label, () => go(trail.slice(0, i + 1)));
    const earlier = trail.slice(0, -1).map((each, i) => [back(each, i), " › "]);
    const crumbs = html("div.mg-crumbs", earlier, html("strong", chosen.label));
    const terms = trace(recording, chosen, gradient, { onFollow, onAside: tiles.outline });
    const told = html("div.mg-story.mg-trace", crumbs, terms);
    told.onkeydown = onTermKey;
    return [told, html("div.mg-outcome", !tiles.grid.isMeans && totalOf(chosen, gradient))];
  }

  function show(shown, question) {
    if (question === "node") trail = []; // the boxes are needed for the answer
    const chosen = trail.at(-1);
    element.hidden = !chosen;
    story = undefined;
    if (!chosen) {
      drawn = undefined;
      return element.replaceChildren();
    }
    if (drawn?.box !== chosen.box || drawn.shown !== shown) drawn = draw(chosen.box, shown);
    if (!drawn.tiles) return;
    chosen.cell ??= drawn.start;
    chosen.label = elementName(names[chosen.box], drawn.tiles.grid.place(chosen.cell));
    drawn.tiles.choose(chosen.cell);
    if (drawn.gradient.value?.numbers?.length) story = explainCell(chosen);
  }

  const rows = () => [...(story?.[0].querySelectorAll(".mg-terms button") ?? [])];

  function onTermKey(event) {
    const beside = (way) => () => rows()[rows().indexOf(event.target) + way]?.focus();
    actOnKey(event, {
      ArrowUp: beside(-1),
      ArrowDown: beside(1),
      ArrowRight: () => event.target.click(),
      ArrowLeft: takeKeys,
      Backspace: takeKeys,
      Escape: takeKeys,
    });
  }

  function move(down, across, tiles = 0) {
    if (!drawn.tiles) return;
    const { rows, columns, size, count } = drawn.tiles.grid;
    const { cell } = trail.at(-1);
    const tile = clamp(Math.floor(cell / size) + tiles, 0, count - 1);
    const row = clamp(Math.floor((cell % size) / columns) + down, 0, rows - 1);
    const column = clamp(((cell % size) % columns) + across, 0, columns - 1);
    choose(tile * size + Math.min(row * columns + column, size - 1));
  }

  element.onkeydown = (event) =>
    actOnKey(event, {
      ArrowLeft: () => move(0, -1),
      ArrowRight: () => move(0, 1),
      ArrowUp: () => move(-1, 0),
      ArrowDown: () => move(1, 0),
      PageUp: () => move(0, 0, -1),
      PageDown: () => move(0, 0, 1),
      Backspace: () => go(trail.slice(0, -1)),
      Escape: () => go([]),
      ...(event.target === element && { Enter: () => rows()[0]?.focus() }),
    });

  return {
    element,
    show,
    isOpen: () => trail.length > 0,
    /** What the right pane shows in place of the step, if a cell of a gradient is chosen. */
    explanation: () => story,
    /** With no `cell`, it chooses one. */
    open: (box, cell) => go([{ box, cell }]),
    close: () => (trail = []),
  };
}
