// The lens covers the graph with one box's tiles, value beside gradient, and lets a cell be chosen.
// It shows the pass as it stands at the step on show, and never moves the stepper.

import { button, clamp, html } from "../dom.js";
import { formatNumber, fromJson } from "../numbers.js";
import { note } from "../parts.js";
import { createSheet, gridOf } from "../tiles.js";
import { digitsFor, arrivalsAt } from "./terms.js";
import { trace } from "./trace.js";

const KEYS = "Arrows choose a cell, Page Up and Down a tile, Enter its terms. Backspace goes back.";
const NO_NUMBERS = "This stepper had no room for its numbers. Use plots.tiles or viz.explain.";

/** `onChange()` asks for the stepper to be drawn again. */
export function createLens(recording, onChange) {
  const { steps, values, names, value_of = {} } = recording;
  const element = html("div.mg-lens");
  element.tabIndex = 0;
  element.setAttribute("role", "group");
  element.setAttribute("aria-label", "Tiles");
  let trail = []; // the `box` and `cell` of each element on the way to the loss; the last is on show
  let [story, grid, enlarged] = [undefined, undefined, []];

  function go(newTrail) {
    trail = newTrail;
    const root = element.closest(".mg-stepper");
    onChange();
    (trail.length > 0 ? element : root).focus({ preventScroll: true });
  }

  const choose = (cell) => go([...trail.slice(0, -1), { box: trail.at(-1).box, cell }]);
  const follow = (box, cell) => go([...trail, { box, cell }]);

  /** Its gradient so far, before any hook. A large one has no sum until it is complete. */
  function gradientOf(box, arrivals) {
    if (box === steps[0].boxes[0]) return values[steps[0].seed];
    return values[arrivals.at(-1)?.step.changes[box].gradient ?? arrivals.at(-1)?.gradient];
  }

  function pair(shown, room, options) {
    const sheets = shown.map(([, value]) => createSheet(value, room, options));
    const figures = shown.map(([title], i) =>
      html("div", html("div.mg-heading", title), sheets[i].element),
    );
    return { sheets, element: html("div.mg-pair", figures) };
  }

  function tiles({ box, cell }, shown) {
    const readout = html("div.mg-readout");
    function read(at = cell) {
      const numbers = shown.map(
        ([title, value]) => `${title} ${formatNumber(fromJson(value.numbers[at]))}`,
      );
      readout.textContent = `${grid.isMeans ? "means of " : ""}${names[box]}${grid.place(at)}: ${numbers.join(", ")}`;
    }
    read();
    const whole = element.clientWidth - 24;
    const width = grid.columns > 2 * grid.rows ? whole : Math.floor(whole / shown.length) - 8;
    const options = { onPoint: read, onChoose: choose };
    const all =
      grid.count > 1 &&
      pair(shown, { width: Math.floor(whole / shown.length) - 16, height: 110, cell: 10 }, options);
    const height =
      (element.clientHeight - (all ? 260 : 130)) / (width === whole ? shown.length : 1);
    const tile = Math.floor(cell / grid.size);
    const one = pair(
      shown,
      { width, height, cell: 56, ticks: true },
      { ...options, tiles: [tile] },
    );
    enlarged = one.sheets;
    for (const sheet of [...enlarged, ...(all.sheets ?? [])]) sheet.mark("chosen", [cell]);
    all.element?.classList.add("mg-all-tiles");
    const caveats = shown[0][1].tiling?.caveats ?? [];
    return [
      all.element,
      one.element,
      readout,
      caveats.length > 0 && note(`Too large to show whole: ${caveats.join(", ")}.`),
    ];
  }

  function total({ box, cell }, arrivals, gradient, shown) {
    const at = (value) => fromJson(value.numbers?.[cell] ?? 0);
    const { expected } = steps[0].changes[box];
    const parts = arrivals.map((each) => at(values[each.gradient]));
    const isSum = arrivals.length < 2 || arrivals.at(-1).step.changes[box].gradient !== undefined;
    const extra = digitsFor(
      parts.map((part) => [part, 1]),
      at(gradient),
    );
    const terms = parts
      .map((part) => formatNumber(part, extra))
      .map((part, i) => (i && part[0] === "-" ? `(${part})` : part));
    const sum =
      terms.length > 1 &&
      terms.length <= 8 &&
      `${terms.join(" + ")} ${extra === undefined ? "≈" : "="} `;
    const received = steps.slice(0, shown + 1).flatMap((step) => step.received ?? []);
    const hooked = received.find((each) => each.box === box && "before_hooks" in each);
    return [
      isSum &&
        html(
          "div.mg-total",
          `gradient of ${names[box]}${grid.place(cell)} = `,
          sum,
          html("strong", formatNumber(at(gradient))),
        ),
      arrivals.length > 0 &&
        arrivals.length < expected &&
        note(`So far: ${arrivals.length} of its ${expected} gradients have arrived.`),
      hooked && note(`A hook then made it ${formatNumber(at(values[hooked.gradient]))}.`),
    ];
  }

  function explainCell(chosen, arrivals, gradient, shown) {
    const crumbs = trail.map(({ box, label }, i) =>
      i < trail.length - 1
        ? [button(`Back to ${label}`, label, () => go(trail.slice(0, i + 1))), " › "]
        : html("strong", label ?? names[box]),
    );
    const onAside = (cells) => enlarged.forEach((sheet) => sheet.mark("aside", cells));
    const isWhole = !gradient.tiling?.caveats.length;
    const terms = isWhole
      ? trace(recording, chosen, arrivals, { onFollow: follow, onAside })
      : note(arrivals.at(-1)?.untraced);
    const seed = arrivals.length === 0 && note("This is the seed: backward starts from it.");
    const story = html("div.mg-story.mg-trace", html("div.mg-crumbs", crumbs), seed, terms);
    story.onkeydown = onTermKey;
    return [
      story,
      html("div.mg-outcome", !grid.isMeans && total(chosen, arrivals, gradient, shown)),
    ];
  }

  function show(shown, question) {
    if (question === "node") trail = []; // the boxes are needed for the answer
    element.hidden = trail.length === 0;
    story = grid = undefined;
    if (element.hidden) return element.replaceChildren();
    const chosen = trail.at(-1);
    const arrivals = arrivalsAt(recording, chosen.box, shown);
    const [value, gradient] = [values[value_of[chosen.box]], gradientOf(chosen.box, arrivals)];
    const isLatest =
      arrivals.length > 1 && arrivals.at(-1).step.changes[chosen.box].gradient === undefined;
    const titled = [
      ["value", value],
      [isLatest ? "latest gradient" : "gradient", gradient],
    ];
    const drawable = titled.filter(([, each]) => each?.numbers?.length);
    if (drawable.length > 0) {
      grid = gridOf(drawable[0][1]);
      chosen.cell ??= strongest(drawable.at(-1)[1]);
      chosen.label = names[chosen.box] + grid.place(chosen.cell);
    }
    const { shape = [] } = value ?? gradient ?? {};
    const size = html(
      "span.mg-faint",
      shape.length > 0 && `(${shape.join(", ")}${shape.length > 1 ? "" : ","})`,
    );
    const close = button("Back to the graph", "✕ graph", () => go([]));
    const missing = [
      !value && note("Its value was not kept. Run the forward pass inside viz.remember()."),
      !gradient && chosen.box in steps[0].changes && note("No gradient has arrived yet."),
      titled.some(([, each]) => each?.lines && !each.numbers) && note(NO_NUMBERS),
    ];
    const heading = html("div.mg-title", html("strong", names[chosen.box]), size, close);
    element.replaceChildren(
      ...html("div", heading, grid && tiles(chosen, drawable), missing, html("div.mg-keys", KEYS))
        .children,
    );
    if (gradient?.numbers?.length) story = explainCell(chosen, arrivals, gradient, shown);
  }

  /** The cell to start at: the first that is not finite, or else the largest. */
  function strongest({ numbers }) {
    const sizes = numbers.map((x) => (typeof x === "string" ? Infinity : Math.abs(x)));
    return sizes.indexOf(Math.max(...sizes));
  }

  const rows = () => [...(story?.[0].querySelectorAll(".mg-terms button") ?? [])];

  function act(event, actions) {
    if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey)
      return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  }

  function onTermKey(event) {
    const beside = (way) => () => rows()[rows().indexOf(event.target) + way]?.focus();
    const back = () => element.focus({ preventScroll: true });
    const ArrowRight = () => event.target.click();
    act(event, {
      ArrowUp: beside(-1),
      ArrowDown: beside(1),
      ArrowRight,
      ArrowLeft: back,
      Backspace: back,
      Escape: back,
    });
  }

  element.onkeydown = (event) => {
    const move =
      (down, across, tiles = 0) =>
      () => {
        if (!grid) return;
        const { cell } = trail.at(-1);
        const [tile, row, column] = [
          cell / grid.size,
          (cell % grid.size) / grid.columns,
          (cell % grid.size) % grid.columns,
        ].map(Math.floor);
        const within =
          clamp(row + down, 0, grid.rows - 1) * grid.columns +
          clamp(column + across, 0, grid.columns - 1);
        choose(
          clamp(tile + tiles, 0, grid.count - 1) * grid.size + Math.min(within, grid.size - 1),
        );
      };
    act(event, {
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      PageUp: move(0, 0, -1),
      PageDown: move(0, 0, 1),
      Backspace: () => go(trail.slice(0, -1)),
      Escape: () => go([]),
      ...(event.target === element && { Enter: () => rows()[0]?.focus() }),
    });
  };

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
