// The left pane. Boxes never move: a step repaints only the boxes whose state it changes.

import { createCamera } from "./camera.js";
import { html, svg } from "../dom.js";
import { paintValue } from "../values.js";

// Each state has a sign and a word, so that colour is never the only clue.
const SIGNS = { waiting: "○", ready: "●", running: "▶", done: "✓", failed: "✕" };
const BADGE = { height: 16, letter: 6.7, padding: 12 };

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
  const blank = element.querySelector("[data-gradient]");
  const gradient = svg("g", { class: "mg-gradient" });
  blank?.after(gradient);
  const badge = svg("g", { class: "mg-badge" }, pill, label);
  element.append(ring);
  element.parentNode.append(badge); // last, so that no edge is drawn over it
  let painted = {};

  return function paint(state, text, value) {
    if (text === painted.text && value === painted.value) return;
    painted = { text, value };
    element.dataset.state = badge.dataset.state = state;
    label.textContent = text;
    const size = text.length * BADGE.letter + BADGE.padding;
    // At the top right corner, but clear of the middle, where an arrow comes in.
    const right = Math.max(width - 4, width / 2 + 6 + size);
    badge.setAttribute("transform", `translate(${x + right} ${y - 3})`);
    pill.setAttribute("x", -size);
    pill.setAttribute("width", size);
    if (blank) gradient.replaceChildren(...paintValue(value, blank));
  };
}

/** One view's picture. `onPick(id)` is called when the reader clicks a box. */
export function createGraph({ steps, values }, history, view, onPick) {
  const parsed = new DOMParser().parseFromString(view.picture, "image/svg+xml");
  const picture = document.adoptNode(parsed.documentElement);
  const boxes = groupBy(picture, "data-box");
  const edges = groupBy(picture, "data-edge");
  // For each drawn box that takes part in the pass, the nodes that it stands for.
  const members = new Map();
  for (const id of boxes.keys()) {
    const nodes = (view.folds[id]?.members ?? [id]).filter(history.has);
    if (nodes.length > 0) members.set(id, nodes);
  }
  const painters = new Map();
  let [shown, question, litEdges] = [0, undefined, []];

  function look(id) {
    const all = members.get(id).map((member) => history.at(member, shown));
    const some = (wanted) => all.some(({ state }) => state === wanted);
    const done = all.filter(({ state }) => state === "done");
    const isRunning =
      question === "gradient"
        ? steps[shown + 1].boxes.includes(id)
        : done.some(({ step }) => step === shown);
    if (some("failed")) return ["failed"];
    if (isRunning) return ["running"];
    if (done.length === all.length) return ["done"];
    if (question === "node") return ["hidden"];
    if (some("ready")) return ["ready"];
    if (id in view.folds) return ["waiting", `${done.length} of ${all.length} run`];
    return ["waiting", `${all[0].count} of ${all[0].expected}`];
  }

  function paintBox(id) {
    const [state, word = state] = look(id);
    const text = state === "hidden" ? "?" : `${SIGNS[state]} ${word}`;
    const out = view.folds[id]?.out ?? id;
    const value = history.has(out) ? values[history.at(out, shown).gradient] : undefined;
    // A folded box has room for one line.
    const fitting = id in view.folds && value?.norm ? { text: `norm ${value.norm}` } : value;
    for (const element of boxes.get(id)) painters.get(element)?.(state, text, fitting);
  }

  /** While a `question` about the next step waits, nothing may give its answer away. */
  function show(index, newQuestion) {
    const between = steps.slice(Math.min(shown, index), Math.max(shown, index) + 1);
    // Step 0 lists every box, but between it and step 1 only those of step 1 differ.
    const changed = between.flatMap((step, i) => (i ? Object.keys(step.changes) : step.boxes));
    const stale = question || newQuestion ? members.keys() : new Set(changed.map(view.ownerOf));
    [shown, question] = [index, newQuestion];
    for (const id of stale) if (members.has(id)) paintBox(id);

    const focus = question === "gradient" ? index + 1 : index;
    const sent = steps.slice(view.stretch(focus).first, focus + 1).flatMap((s) => s.sent ?? []);
    for (const edge of litEdges) edge.classList.remove("mg-lit");
    litEdges = sent.flatMap((each) => each.edges).flatMap((id) => edges.get(id) ?? []);
    for (const edge of litEdges) edge.classList.add("mg-lit");

    const drawn = (id) => boxes.get(view.ownerOf(id)) ?? [];
    const running = steps[focus].boxes.flatMap((id) => drawn(id).slice(0, 1));
    const receivers = new Set(sent.map(({ box }) => drawn(box)).filter((all) => all.length === 1));
    camera.follow([...running, ...[...receivers].flat().slice(0, 4)]);
  }

  function onVisible() {
    const elements = [...members.keys()].flatMap((id) => boxes.get(id));
    const frames = elements.map((element) => element.getBBox()); // all reads before any write
    elements.forEach((element, i) => painters.set(element, decorate(element, frames[i])));
    for (const id of members.keys()) paintBox(id);
  }

  function onClick(target) {
    const id = target.closest("[data-box]")?.dataset.box;
    if (id) onPick(id);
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
