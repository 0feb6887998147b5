// What the panels of both modes say in the same way.

import { html } from "../dom.js";
import { mathElement } from "../maths.js";
import { more, note } from "../parts.js";
import { pathOf } from "./views.js";

const HEADLINES_SHOWN = 4;
const BREAKS = { "mg-line": true, "mg-note": true }; // these parts of the maths start a line
const CROSSINGS_SHOWN = 8; // of the values that enter or leave a folded box

/** A rule's real source, with the line that returned marked. */
export function ruleSource(text, returnedAt) {
  if (!text) return note("Python did not keep the source of this rule.");
  const lines = text.split("\n").map((line, i) => {
    const isDecorator = /^@.*\)$/.test(line);
    return !isDecorator && html(i + 1 === returnedAt ? "div.mg-returned" : "div", line || " ");
  });
  return html("div.mg-code", lines);
}

export function nameOfBoxes({ names }, ids) {
  return ids.slice(0, 4).map((id) => names[id]).join(", ") + (ids.length > 4 ? ", …" : "");
}

/** The chain rule of each gradient that is sent. A line may break between a tree's top parts. */
export function chainRules(trees) {
  const part = (tree) => [tree[1]?.class in BREAKS && html("span.mg-break"), mathElement(tree)];
  const line = ([, ...parts]) => html("div.mg-maths", parts.map(part));
  const lines = trees.filter(Boolean).slice(0, HEADLINES_SHOWN).map(line);
  const isMarked = lines.some((each) => each.querySelector(".mg-local"));
  return [lines, isMarked && html("div.mg-key", html("span.mg-local", "local derivative"))];
}

const unfolded = new WeakMap(); // for each recording, by title

/** A part that is shut until it is asked for. It then stays open from step to step. */
export function folding(recording, title, content, isOpen = false) {
  if (!unfolded.has(recording)) unfolded.set(recording, new Map());
  const choices = unfolded.get(recording);
  const summary = html("summary", title);
  const details = html("details", summary, content);
  details.open = choices.get(title) ?? isOpen;
  summary.onclick = () => {
    choices.set(title, !details.open);
    // The next step replaces this element, and the keys would be lost with it.
    summary.closest(".mg-stepper").focus({ preventScroll: true });
  };
  return details;
}

export function headlines(all) {
  const lines = all.slice(0, HEADLINES_SHOWN).map((headline) => {
    const [code, remark] = headline.split(/(?=  # [^#]*$)/);
    return html("div", code, remark && html("span.mg-faint", remark));
  });
  const rest = more(all.length - lines.length);
  return lines.length > 0 && html("div.mg-headlines", lines, rest && html("div.mg-faint", rest));
}

function framesAround(recording, of) {
  const titles = pathOf(recording, of);
  if (titles.at(-1) === of.name) titles.pop();
  return titles.length > 0 && html("div.mg-note.mg-frames", `in ${titles.join(" › ")}`);
}

export function stepHeading(recording, step) {
  const name = html("strong", step.title ?? nameOfBoxes(recording, step.boxes));
  const place = html("span.mg-place", step.line.place);
  return [
    html("div.mg-title", name, html("span.mg-faint", step.op), place),
    framesAround(recording, step),
    step.line.text && html("div.mg-code.mg-forward", step.line.text),
  ];
}

/** A folded box hides steps `first` to `last`, and the reader is at `index`. */
export function foldHeading(recording, fold, first, index, last) {
  const range = first < index ? `Steps ${first} to ${index}` : `Step ${index}`;
  let account = `${range} ran inside this folded box`;
  if (index < last) account += `, which has ${last - index} more to run. Next finishes them`;
  else if (first < index) account = `Stepped over steps ${first} to ${index}`;
  return [
    html("div.mg-title", html("strong", fold.name), html("span.mg-faint", "folded")),
    framesAround(recording, fold),
    note(`${account}. Step into it to see ${first < last ? "each one" : "that step"}.`),
  ];
}

export const few = (items, draw) => [
  items.slice(0, CROSSINGS_SHOWN).map(draw),
  items.length > CROSSINGS_SHOWN && note(more(items.length - CROSSINGS_SHOWN)),
];
