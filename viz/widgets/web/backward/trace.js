// The right pane while a cell is chosen: the sum that made that element of a gradient.

import { button, html } from "../dom.js";
import { mathElement } from "../maths.js";
import { elementName, formatNumber, fromJson, indexOf, indexText } from "../numbers.js";
import { note } from "../parts.js";
import { createSheet, gridOf } from "../tiles.js";
import { nameOfBoxes } from "./telling.js";
import { digitsFor, numberAt, termsOf, usedBy } from "./terms.js";

const TERMS_LISTED = 72; // of one result; past that, the largest
const SOURCES_SHOWN = 6; // of the nodes that sent a gradient; past that, the latest
const PARTS_WRITTEN = 8; // of what they sent, in the total
const SOURCE_TILES = 16;
const SOURCE_ROOM = { width: 380, height: 70, cell: 16 };
const COLUMN_TITLES = ["j", "gradient", "", "local slope", "", "term"];
const NO_SLOPE =
  "Every slope is 0, so no gradient passes. At a tie or a corner, that is the rule's choice.";
const LET_GO = "This stepper had no room for the numbers of that gradient. Use viz.explain.";

const productOf = ({ g, slope }) => g * slope;
const sumOf = (terms) => terms.reduce((sum, term) => sum + productOf(term), 0);
const spans = (texts) => texts.map((words) => html("span", words));

/** `Σ ∂loss/∂h[j] · ∂h[j]/∂x[0, 1]` */
function sumInSymbols({ symbols, loss }, box, index, result) {
  const at = (id, place) => (place ? ["msub", symbols[id], place] : symbols[id]);
  const slope = (top, bottom) => ["mfrac", ...[top, bottom].map((x) => ["mrow", ["mi", "∂"], x])];
  const j = result.gradient.shape.length > 0 && ["mi", "j"];
  const [x, h] = [at(box, index.length > 0 && ["mn", index.join(",")]), at(result.box, j)];
  const term = [slope(loss, h), ["mo", "·"], ["mrow", { class: "mg-local" }, slope(h, x)]];
  return ["mrow", ...(j ? [["munder", ["mo", "∑"], j]] : []), ...term];
}

/** One result's gradient and the slopes, with the cells that matter lit, and a line for each. */
function termTable(name, { box, gradient, terms, packed }, extra, { onFollow, onAside }) {
  const { size } = gridOf(gradient);
  const cells = terms.map((term) => term.cell);
  const tiles = [...new Set(cells.map((cell) => Math.floor(cell / size)))];
  const options = { tiles: tiles.slice(0, SOURCE_TILES), onChoose: (cell) => onFollow(box, cell) };
  const slopes = { ...gradient, numbers: gradient.numbers.map(() => 0) };
  for (const { cell, slope } of terms) slopes.numbers[cell] = slope;
  const pair = gradient.numbers.length > 1 ? [gradient, slopes] : [];
  const sheets = pair.map((value) => createSheet(value, SOURCE_ROOM, options));
  for (const sheet of sheets) sheet.mark("lit", cells);

  function point(term) {
    for (const sheet of sheets) sheet.mark("chosen", term ? [term.cell] : []);
    onAside(term ? usedBy(packed, term.cell) : []);
  }

  function line(term) {
    const place = elementName(name, indexText(indexOf(term.cell, gradient.shape)));
    const [g, slope] = [term.g, term.slope].map((x) => formatNumber(x, extra));
    const product = formatNumber(fromJson(g) * fromJson(slope), extra);
    const [, whose, index] = place.match(/^(.*?)(\[[\d, ]*\])?$/s);
    const parts = spans([spans([whose, index]), g, "×", slope, "=", product]);
    const row = button(`Follow ${place}`, parts, () => onFollow(box, term.cell));
    row.onpointerenter = row.onfocus = () => point(term);
    row.onpointerleave = row.onblur = () => point(undefined);
    return row;
  }

  const bySize = terms.toSorted((a, b) => Math.abs(productOf(b)) - Math.abs(productOf(a)));
  const rest = bySize.splice(TERMS_LISTED);
  // In the order of their cells, but for those that add nothing, which would bury the others.
  const listed = rest.length > 0 ? bySize : terms.toSorted((a, b) => (a.g === 0) - (b.g === 0));
  const some = tiles.length > SOURCE_TILES ? ` (${SOURCE_TILES} of ${tiles.length} tiles)` : "";
  const titles = [`gradient of ${name}${some}`, "× local slopes"];
  const figure = (sheet, i) => html("div", note(titles[i]), sheet.element);
  return [
    html("div.mg-pair", sheets.map(figure)),
    html("div.mg-terms", html("div", spans(COLUMN_TITLES)), listed.map(line)),
    rest.length > 0 &&
      note(`${rest.length} smaller terms add up to ${formatNumber(sumOf(rest), extra)}.`),
  ];
}

/** What one node sent to the chosen element. */
function contribution(recording, { box, cell }, arrival, actions) {
  const { step, value, untraced, untraced_at } = arrival;
  const from = nameOfBoxes(recording, step.boxes);
  const sent = numberAt(value, cell);
  const title = `From ${from} (${step.op})${sent === undefined ? "" : `: ${formatNumber(sent)}`}`;
  const told = (count, ...parts) => html("section", html("div.mg-heading", title, count), parts);
  if (untraced && (untraced_at?.includes(cell) ?? true)) return told("", note(untraced));
  if (value.text === "None") return told("", note("It sent None: no gradient reached it."));
  const results = termsOf(recording, arrival, cell).filter(({ terms }) => terms.length > 0);
  if (sent === undefined || results.some((each) => !each.gradient.numbers)) {
    return told("", note(LET_GO));
  }
  if (results.length === 0) {
    return told("", note(sent ? "Every slope is 0, to within rounding." : NO_SLOPE));
  }
  const terms = results.flatMap((each) => each.terms);
  const extra = digitsFor(terms, sent);
  const maths = sumInSymbols(recording, box, indexOf(cell, value.shape), results[0]);
  const [own, engines] = [sumOf(terms), sent].map((x) => formatNumber(x));
  return told(
    `, in ${terms.length} ${terms.length === 1 ? "term" : "terms"}`,
    html("div.mg-maths", mathElement(maths)),
    results.map((result) => termTable(recording.names[result.box], result, extra ?? 0, actions)),
    extra === undefined &&
      note(`Kept to 8 digits, these add up to ${own}. The engine rounds otherwise: ${engines}.`),
  );
}

/**
 * `gradient` is as `gradientSoFar` gives it. Of the `actions`, `onFollow(box, cell)` hears that a
 * term was chosen, and `onAside(cells)` that the reader points at one whose result used those cells.
 */
export function trace(recording, chosen, { arrivals, value }, actions) {
  if (arrivals.length === 0) return note("This is the seed: backward starts from it.");
  if (value.tiling?.caveats.length) return note(arrivals.at(-1).untraced);
  const told = (some) => some.map((each) => contribution(recording, chosen, each, actions));
  const hidden = arrivals.slice(0, -SOURCES_SHOWN);
  const earlier = html("details", html("summary", `${hidden.length} earlier gradients`));
  earlier.addEventListener("toggle", () => earlier.append(...told(hidden)), { once: true });
  return [hidden.length > 0 && earlier, told(arrivals.slice(-SOURCES_SHOWN))];
}

/** The engine's own sum of what has arrived at the chosen element. */
export function totalOf({ cell, label }, { value, isSum, arrivals, expected, afterHooks }) {
  const total = numberAt(value, cell);
  const parts = arrivals.map((each) => ({ g: numberAt(each.value, cell), slope: 1 }));
  let sum = "";
  if (
    parts.length > 1 &&
    parts.length <= PARTS_WRITTEN &&
    parts.every(({ g }) => g !== undefined)
  ) {
    const extra = digitsFor(parts, total);
    const words = parts.map(({ g }) => formatNumber(g, extra));
    sum = words.map((each, i) => (i && each[0] === "-" ? `(${each})` : each)).join(" + ");
    sum += extra === undefined ? " ≈ " : " = ";
  }
  const hooked = afterHooks && numberAt(afterHooks, cell);
  const isPartial = arrivals.length > 0 && arrivals.length < expected;
  return [
    isSum &&
      html("div.mg-total", `gradient of ${label} = ${sum}`, html("strong", formatNumber(total))),
    isPartial && note(`So far: ${arrivals.length} of its ${expected} gradients have arrived.`),
    hooked !== undefined &&
      hooked !== total &&
      note(`A hook then made it ${formatNumber(hooked)}.`),
  ];
}
