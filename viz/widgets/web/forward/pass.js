// The forward pass that comes before a backward one, if it was asked for (see forward_pass.py).
// Its steps have negative numbers here, so that the seed is step 0 with it or without it.

import { few, foldHeading, stepHeading } from "../backward/telling.js";
import { stepAt } from "../backward/views.js";
import { html, svg } from "../dom.js";
import { equation, note, section } from "../parts.js";
import { valueElement } from "../values.js";

/** For each result, the step that computes it. */
export function computedAt({ forward_steps: all = [] }) {
  return new Map(all.flatMap((step, i) => step.boxes.map((id) => [id, i - all.length])));
}

/** Prepares a drawn box, so that the class `mg-uncomputed` hides all of it but its heading. */
export function addVeil(element, { x, y, width, height }) {
  const [, , ...contents] = element.children; // after its hover text and its outline
  // The heading is the name, and then the first words in another colour.
  const colours = contents.map((each) => each.getAttribute("fill"));
  const beside = colours.findIndex((colour) => colour !== colours[0]);
  const hidden = contents.slice(beside + 1);
  if (beside < 0 || hidden.length === 0) return;
  for (const each of hidden) each.classList.add("mg-veiled");
  const top = Number(contents[Math.max(beside - 1, 0)].getAttribute("y"));
  const place = { x: x + width / 2, y: (top + y + height) / 2 + 3 };
  element.append(svg("text", { class: "mg-veil", ...place }, "not computed"));
}

/** The elements that explain step `index`, which is negative. */
export function explainForwardPass(recording, view, index) {
  const { names, values, value_of: valueOf, forward_steps: all } = recording;
  const step = stepAt(recording, index);
  function value(id) {
    if (all[0].changed.includes(id)) return html("span.mg-alarm", "changed since it was used");
    return id in valueOf ? valueElement(values[valueOf[id]]) : html("span.mg-faint", "not kept");
  }
  const named = (id) => equation(names[id], value(id));
  const listed = (ids) => [
    few(ids, named),
    ids.some((id) => !(id in valueOf)) &&
      note("To keep such values, run the forward pass inside viz.remember()."),
  ];

  function start() {
    const about = "Each step runs one op, and shows what it gave. The backward pass follows.";
    const title = html("div.mg-title", html("strong", "The forward pass"));
    return [[title, note(about), section("It starts from", listed(step.inputs))]];
  }

  function op() {
    const operands = step.operands.map(({ box, role, is_number: isNumber }) => {
      const label = role && html("span.mg-faint", role);
      return isNumber ? html("div.mg-equation", names[box], label) : equation(names[box], value(box), label);
    });
    const story = [
      stepHeading(recording, step),
      step.settings && note(html("span.mg-mono", step.settings)),
      section("Operands", few(operands, (each) => each)),
      section(step.boxes.length > 1 ? "Results" : "Result", listed(step.boxes)),
    ];
    return [story, index === -1 && note("The forward pass is complete. Next, backward starts.")];
  }

  /** The steps in a folded box, as one: the values that crossed its border. */
  function folded(fold) {
    const { first, last } = view.stretch(index);
    const hidden = all.slice(first + all.length, index + all.length + 1);
    const used = (steps) => steps.flatMap((each) => each.operands).filter((each) => !each.is_number);
    const members = new Set(fold.members);
    const entered = new Set(used(hidden).map(({ box }) => box).filter((id) => !members.has(id)));
    const later = used(all.slice(index + all.length + 1)).map(({ box }) => box);
    const wanted = new Set([...later, ...recording.steps[0].boxes]);
    const left = hidden.flatMap((each) => each.boxes).filter((id) => wanted.has(id));
    const story = [
      foldHeading(recording, fold, ...[first, index, last].map((at) => at + all.length)),
      section("Values that went in", listed([...entered])),
      section("Values that go on", listed(left)),
    ];
    return [story];
  }

  const fold = view.folds[view.foldAt(index)];
  const [story, outcome] = fold ? folded(fold) : step.inputs ? start() : op();
  return [html("div.mg-story", story), html("div.mg-outcome", outcome)];
}
