// One element of a gradient as its terms, read from the record of the real rules (see terms.py).

import { formatNumber, fromJson } from "../numbers.js";

const MOST_DIGITS = 4; // more than usual; a recording has no more

const unpacked = new WeakMap();

/** Each term's element of the operand, its element of the result, and its slope. */
function unpackTerms(packed) {
  if (!unpacked.has(packed)) {
    const { counts, steps, slopes, which } = packed;
    let result = 0;
    unpacked.set(packed, {
      elements: counts.flatMap((count, element) => Array(count).fill(element)),
      results: steps.map((step) => (result += step)),
      slopeOf: (n) => fromJson(slopes[which[n]]),
    });
  }
  return unpacked.get(packed);
}

/** The elements of the operand that one element of the result depends on: a window, or a row. */
export function usedBy(packed, cell) {
  const { elements, results } = unpackTerms(packed);
  return elements.filter((_, n) => results[n] === cell);
}

/** Each gradient that has been sent to this box by step `shown`, with the `step` that sent it. */
export function arrivalsAt({ steps }, box, shown) {
  const own = (step) => (step.sent ?? []).filter((sent) => sent.box === box);
  return steps.slice(0, shown + 1).flatMap((step) => own(step).map((sent) => ({ ...sent, step })));
}

/** For each result of the node that sent this: its `box` and `gradient`, and the cell's `terms`. */
export function termsOf({ values }, arrival, cell) {
  return Object.entries(arrival.terms).map(([box, packed]) => {
    const gradient = values[arrival.step.received.find((each) => each.box === box).gradient];
    const { elements, results, slopeOf } = unpackTerms(packed);
    const terms = [];
    for (let n = elements.indexOf(cell); elements[n] === cell; n += 1) {
      terms.push({
        cell: results[n],
        g: fromJson(gradient.numbers?.[results[n]]),
        slope: slopeOf(n),
      });
    }
    return { box, gradient, packed, terms };
  });
}

/** The fewest extra digits with which the `[g, slope]` pairs, as written, add up to the total. */
export function digitsFor(pairs, total) {
  for (let extra = 0; extra <= MOST_DIGITS; extra += 1) {
    const read = (x) => fromJson(formatNumber(x, extra));
    const sum = pairs.reduce((sum, [g, slope]) => sum + read(read(g) * read(slope)), 0);
    if (formatNumber(sum) === formatNumber(total)) return extra;
  }
  return undefined;
}
