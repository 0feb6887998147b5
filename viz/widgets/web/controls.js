// The ways to move through the steps: buttons, a slider, keys, and a timer.

import { button, html, svg } from "./dom.js";

const PLAY_MS = 1200;
const ICONS = {
  First: "M4 3v10M12 3L7 8l5 5",
  Back: "M10.5 3l-5 5 5 5",
  Next: "M5.5 3l5 5-5 5",
  Last: "M12 3v10M4 3l5 5-5 5",
  Play: "M5 3l8 5-8 5z",
  Pause: "M5.5 3v10M10.5 3v10",
};

function icon(name) {
  return svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: ICONS[name] }));
}

/** The stepper's outer element, which takes the keys. */
export function createRoot(label, controls, ...parts) {
  // The other classes tell MathJax that a name with dollar signs is no formula.
  const root = html("div.mg-stepper.mathjax_ignore.tex2jax_ignore", controls.element, parts);
  root.tabIndex = 0;
  root.setAttribute("role", "group");
  root.setAttribute("aria-label", label);
  root.addEventListener("keydown", controls.onKey);
  // Notebook 7 takes its shortcuts on their way down, unless their target has this attribute. The
  // window hears of a key sooner still.
  function claim(event) {
    if (!root.contains(event.target)) return window.removeEventListener("keydown", claim, true);
    event.target.toggleAttribute("data-lm-suppress-shortcuts", controls.takes(event));
  }
  root.addEventListener("focusin", () => window.addEventListener("keydown", claim, true));
  root.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.target.blur();
    root.closest(".jp-Cell")?.focus({ preventScroll: true });
  });
  // A clicked button would keep the focus, and Space would press it again. Keys make no `detail`.
  root.addEventListener("click", (event) => {
    const wasClicked = event.detail > 0 && document.activeElement.matches("button, body");
    if (wasClicked) root.focus({ preventScroll: true });
  });
  return root;
}

/**
 * `current()` is the step on show, and `move(index)` asks for another. `beside(±1)` names a
 * neighbour, the steps below 0 are a forward pass that starts at `first`, and `moreKeys` has actions.
 */
export function createControls(last, current, move, options = {}) {
  const { first = 0, beside = (way) => current() + way, moreKeys = {} } = options;
  let timer = 0; // while nothing plays

  function jump(index) {
    pause();
    move(index);
  }

  const actions = {
    First: () => jump(first),
    Back: () => jump(beside(-1)),
    Next: () => jump(beside(1)),
    Last: () => jump(last),
    Play: () => (timer ? pause() : play()),
  };
  const buttons = {};
  for (const [name, action] of Object.entries(actions)) {
    buttons[name] = button(name, icon(name), action);
  }

  function setTimer(value) {
    clearInterval(timer);
    timer = value;
    buttons.Play.setAttribute("aria-pressed", Boolean(timer));
    buttons.Play.replaceChildren(icon(timer ? "Pause" : "Play"));
  }

  function play() {
    setTimer(setInterval(() => move(beside(1)), PLAY_MS)); // first, since a move may pause
    move(current() === last ? first : beside(1));
  }

  function pause() {
    if (timer) setTimer(0);
  }

  const slider = Object.assign(html("input"), { type: "range", min: first, max: last });
  slider.setAttribute("aria-label", "Step");
  slider.addEventListener("input", () => jump(slider.valueAsNumber));
  const counter = html(first < 0 ? "span.mg-counter.mg-two-passes" : "span.mg-counter");

  function show(index) {
    if (index === last) pause();
    slider.value = index;
    const [pass, step, end] = index < 0 ? ["forward", index - first, -1 - first] : ["backward", index, last];
    counter.textContent = `${first < 0 ? `${pass} ` : ""}step ${step} of ${end}`;
    slider.setAttribute("aria-valuetext", counter.textContent);
    // Not `disabled`: that would drop the focus, and the arrow keys with it.
    for (const name of ["First", "Back"]) buttons[name].classList.toggle("mg-idle", index === first);
    for (const name of ["Next", "Last"]) buttons[name].classList.toggle("mg-idle", index === last);
  }

  const keys = {
    Home: actions.First,
    ArrowLeft: actions.Back,
    ArrowUp: actions.Back,
    ArrowRight: actions.Next,
    ArrowDown: actions.Next,
    End: actions.Last,
    " ": actions.Play,
    ...moreKeys,
  };

  const isTyping = ({ target }) => target.matches("select, input[type=text]");

  /** Whether a key is the stepper's. Every other goes on to Jupyter's shortcuts. */
  function takes(event) {
    const { key, shiftKey } = event;
    if (event.altKey || event.ctrlKey || event.metaKey || key === "Escape") return false;
    if (isTyping(event)) return !(shiftKey && key === "Enter");
    return key in keys && (!shiftKey || key === "+"); // most keyboards need Shift for that
  }

  function onKey(event) {
    if (!takes(event)) return;
    event.stopPropagation();
    const isPress = [" ", "Enter"].includes(event.key) && event.target.matches("button, summary, a");
    if (isPress || isTyping(event)) return;
    event.preventDefault();
    keys[event.key]();
  }

  setTimer(0);
  const element = html("div.mg-controls", Object.values(buttons), slider, counter);
  return { element, show, pause, takes, onKey };
}
