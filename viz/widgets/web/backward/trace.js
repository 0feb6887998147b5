// The right pane while a cell is chosen: the sum that made that element of a gradient.

import { button, html } from "../dom.js";
import { mathElement } from "../maths.js";
import { formatNumber, fromJson, indexOf, indexText } from "../numbers.js";
import { note } from "../parts.js";
import { createSheet, gridOf } from "../tiles.js";
import { digitsFor, termsOf, usedBy } from "./terms.js";

const TERMS_LISTED = 64; // of one result; past that, the largest
const SOURCES_SHOWN = 6; // of the nodes that sent a gradient; past that, the latest
const SOURCE_TILES = 16;
const SOURCE_ROOM = { width: 380, height: 100, cell: 18 };
const LET_GO = "This stepper had no room for the numbers of that gradient. Use viz.explain.";

/** `∂loss/∂x[0, 1] = Σ ∂loss/∂h[j] · ∂h[j]/∂x[0, 1]` */
function sumInSymbols({ symbols, loss }, box, index, result) {
  const at = (id, place) => (place ? ["msub", symbols[id], place] : symbols[id]);
  const slope = (top, bottom) => ["mfrac", ...[top, bottom].map((x) => ["mrow", ["mi", "∂"], x])];
  const j = result.gradient.shape.length > 0 && ["mi", "j"];
  const [x, h] = [at(box, index.length > 0 && ["mn", index.join(",")]), at(result.box, j)];
  const local = ["mrow", { class: "mg-local" }, slope(h, x)];
  return ["mrow", j && ["munder", ["mo", "∑"], j], slope(loss, h), ["mo", "·"], local].filter(
    Boolean,
  );
}

/**
 * `onFollow(box, cell)` hears that a term was chosen, and `onAside(cells)` that the reader points
 * at one, whose result used those cells. Returns the story, and the total as text.
 */
export function trace(recording, { box, cell }, arrivals, { onFollow, onAside }) {
  const { names, values } = recording;
  const numberIn = (position) => fromJson(values[position].numbers?.[cell] ?? 0);

  function source(result, arrival, extra, isAlone) {
    const { gradient, terms, packed } = result;
    const place = (at) => names[result.box] + indexText(indexOf(at, gradient.shape));
    const { size } = gridOf(gradient);
    const tiles = [...new Set(terms.map((term) => Math.floor(term.cell / size)))];
    const options = {
      tiles: tiles.slice(0, SOURCE_TILES),
      onChoose: (at) => onFollow(result.box, at),
    };
    const sheet = gradient.numbers.length > 1 && createSheet(gradient, SOURCE_ROOM, options);
    if (sheet)
      sheet.mark(
        "lit",
        terms.map((term) => term.cell),
      );

    function point(term) {
      if (sheet) sheet.mark("chosen", term ? [term.cell] : []);
      onAside(term ? usedBy(packed, term.cell) : []);
    }

    function line(term) {
      const [g, slope] = [term.g, term.slope].map((x) => formatNumber(x, extra));
      const product = formatNumber(fromJson(g) * fromJson(slope), extra);
      const parts = [place(term.cell), g, "×", slope, "=", product].map((words) =>
        html("span", words),
      );
      const row = button(`Follow ${place(term.cell)}`, parts, () =>
        onFollow(result.box, term.cell),
      );
      row.onpointerenter = row.onfocus = () => point(term);
      row.onpointerleave = row.onblur = () => point(undefined);
      return row;
    }

    const product = ({ g, slope }) => g * slope;
    const bySize = terms.toSorted((a, b) => Math.abs(product(b)) - Math.abs(product(a)));
    const listed = terms.length > TERMS_LISTED ? bySize.slice(0, TERMS_LISTED) : terms;
    const rest = bySize.slice(listed.length).reduce((sum, term) => sum + product(term), 0);
    const titles = ["j", "gradient", "", "local slope", "", "term"].map((words) =>
      html("span", words),
    );
    const index = indexOf(cell, values[arrival.gradient].shape);
    const left = tiles.length > SOURCE_TILES ? ` (${SOURCE_TILES} of ${tiles.length} tiles)` : "";
    return [
      isAlone && html("div.mg-maths", mathElement(sumInSymbols(recording, box, index, result))),
      sheet &&
        note(`The gradient of ${names[result.box]}, with the cells that it came from${left}:`),
      sheet?.element,
      html("div.mg-terms", html("div", titles), listed.map(line)),
      listed.length < terms.length &&
        note(
          `${terms.length - listed.length} smaller terms add up to ${formatNumber(rest, extra)}.`,
        ),
    ];
  }

  /** What one node sent to this element. */
  function contribution(arrival) {
    const { step, untraced, untraced_at } = arrival;
    const sent = numberIn(arrival.gradient);
    const from = step.boxes
      .slice(0, 3)
      .map((id) => names[id])
      .join(", ");
    const known = values[arrival.gradient].numbers || values[arrival.gradient].text === "None";
    const title = (count) =>
      html(
        "div.mg-heading",
        `From ${from} (${step.op})${known ? `: ${formatNumber(sent)}` : ""}${count}`,
      );
    if (untraced && (untraced_at?.includes(cell) ?? true))
      return html("section", title(""), note(untraced));
    const results = termsOf(recording, arrival, cell).filter(({ terms }) => terms.length > 0);
    if (!known || results.some(({ gradient }) => !gradient.numbers)) {
      return html("section", title(""), note(LET_GO));
    }
    const pairs = results.flatMap(({ terms }) => terms.map(({ g, slope }) => [g, slope]));
    const extra = digitsFor(pairs, sent);
    const sum = pairs.reduce((sum, [g, slope]) => sum + g * slope, 0);
    return html(
      "section",
      title(`, in ${pairs.length} ${pairs.length === 1 ? "term" : "terms"}`),
      pairs.length === 0 &&
        note(`Every slope is 0: a small change to this element would not move ${from}.`),
      results.map((result, i) => source(result, arrival, extra ?? 0, i === 0)),
      extra === undefined &&
        note(
          `These add up to ${formatNumber(sum)}, which the engine's rounding makes ${formatNumber(sent)}.`,
        ),
    );
  }

  const hidden = arrivals.length - SOURCES_SHOWN;
  const earlier = html("details", html("summary", `${hidden} earlier gradients`));
  earlier.ontoggle = () =>
    earlier.children.length === 1 && earlier.append(...arrivals.slice(0, hidden).map(contribution));
  return [hidden > 0 && earlier, arrivals.slice(-SOURCES_SHOWN).map(contribution)];
}
