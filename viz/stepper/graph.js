// The left pane. Boxes never move: a step repaints only the boxes whose state it changes.

import { createCamera } from "./camera.js";
import { html, svg } from "./dom.js";
import { paintValue } from "./values.js";

// Each state has a sign and a word, so that colour is never the only clue.
const SIGNS = { waiting: "○", ready: "●", running: "▶", done: "✓", failed: "✕" };
const BADGE = { height: 16, letter: 6.7, padding: 12 };

/** For each box, its states in order: `{step, state, count, expected, gradient}`. */
function histories(steps) {
  const byBox = new Map();
  steps.forEach(({ changes }, step) => {
    for (const [id, change] of Object.entries(changes)) {
      if (!byBox.has(id)) byBox.set(id, []);
      const history = byBox.get(id);
      history.push({ ...history.at(-1), ...change, step });
    }
  });
  return byBox;
}

function groupBy(picture, attribute) {
  const groups = new Map();
  for (const element of picture.querySelectorAll(`[${attribute}]`)) {
    const id = element.getAttribute(attribute);
    if (!groups.has(id)) groups.set(id, []);
    groups.get(id).push(element);
  }
  return groups;
}

/** One drawn box, with a ring, a badge and a place for its gradient. A leaf may have several. */
function decorate(element, { x, y, width, height }) {
  const ring = svg("rect", { class: "mg-ring", x, y, width, height, rx: 11 });
  const pill = svg("rect", { height: BADGE.height, y: -BADGE.height / 2, rx: BADGE.height / 2 });
  const label = svg("text", { x: -BADGE.padding / 2, y: 4 });
  const corner = `translate(${x + width - 4} ${y - 3})`;
  const blank = element.querySelector("[data-gradient]");
  const gradient = svg("g", { class: "mg-gradient" });
  blank?.after(gradient);
  const badge = svg("g", { class: "mg-badge", transform: corner }, pill, label);
  element.append(ring);
  element.parentNode.append(badge); // last, so that no edge is drawn over it

  return function paint(state, text, value) {
    element.dataset.state = badge.dataset.state = state;
    label.textContent = text;
    const size = text.length * BADGE.letter + BADGE.padding;
    pill.setAttribute("x", -size);
    pill.setAttribute("width", size);
    if (blank) gradient.replaceChildren(...paintValue(value, blank));
  };
}

/** `move(index)` is called when the reader clicks a box. */
export function createGraph(recording, move) {
  const { steps, values } = recording;
  const parsed = new DOMParser().parseFromString(recording.picture, "image/svg+xml");
  const picture = document.adoptNode(parsed.documentElement);
  const boxes = groupBy(picture, "data-box");
  const edges = groupBy(picture, "data-edge");
  const history = histories(steps);
  const painters = new Map();
  let shown = 0;
  let litEdges = [];

  function paintBox(id) {
    const now = history.get(id).findLast(({ step }) => step <= shown);
    const state = now.state === "done" && now.step === shown ? "running" : now.state;
    const word = state === "waiting" ? `${now.count} of ${now.expected}` : state;
    for (const element of boxes.get(id) ?? []) {
      painters.get(element)?.(state, `${SIGNS[state]} ${word}`, values[now.gradient]);
    }
  }

  function show(index) {
    const [from, to] = [Math.min(shown, index), Math.max(shown, index)];
    shown = index;
    const between = steps.slice(from, to + 1);
    // Step 0 lists every box, but between it and step 1 only those of step 1 differ.
    const changed = between.flatMap((step, i) => (i ? Object.keys(step.changes) : step.boxes));
    new Set(changed).forEach(paintBox);

    const { boxes: running, sent = [] } = steps[index];
    for (const edge of litEdges) edge.classList.remove("mg-lit");
    litEdges = sent.flatMap((each) => each.edges).flatMap((id) => edges.get(id) ?? []);
    for (const edge of litEdges) edge.classList.add("mg-lit");

    const receivers = sent.map((each) => boxes.get(each.box)).filter((all) => all?.length === 1);
    camera.follow([...running.map((id) => boxes.get(id)[0]), ...receivers.flat().slice(0, 4)]);
  }

  function onVisible() {
    const elements = [...history.keys()].flatMap((id) => boxes.get(id) ?? []);
    const frames = elements.map((element) => element.getBBox()); // all reads before any write
    elements.forEach((element, i) => painters.set(element, decorate(element, frames[i])));
    for (const id of history.keys()) paintBox(id);
  }

  function onClick(target) {
    const id = target.closest("[data-box]")?.dataset.box;
    // A box's last change is its own step, unless a failure came first.
    if (history.has(id)) move(history.get(id).at(-1).step);
  }

  const camera = createCamera(picture, { onClick, onVisible });
  return { element: camera.element, show, destroy: camera.destroy };
}

export function legend() {
  const entries = ["waiting", "ready", "running", "done"].map((state) =>
    html(`span.mg-chip.mg-${state}`, `${SIGNS[state]} ${state}`),
  );
  return html("div.mg-legend", entries, html("span.mg-hint", "click a box · drag to pan · ← →"));
}
