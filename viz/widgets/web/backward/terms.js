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

/** One element of a value, or undefined if the recording does not hold it. None adds 0. */
export function numberAt({ numbers, text }, cell) {
  if (numbers) return fromJson(numbers[cell]);
  return text === "None" ? 0 : undefined;
}

/**
 * A box's gradient at step `shown`: the `arrivals` of the `expected`, and their sum as its `value`.
 * A large one has no sum until it is complete, and then the latest arrival stands in.
 */
export function gradientSoFar({ steps, values }, box, shown) {
  const past = steps.slice(0, shown + 1);
  const arrivals = past.flatMap((step) =>
    (step.sent ?? [])
      .filter((sent) => sent.box === box)
      .map((sent) => ({ ...sent, step, value: values[sent.gradient] })),
  );
  const sum = values[(arrivals.at(-1)?.step ?? steps[0]).changes[box]?.gradient];
  const received = past.flatMap((step) => step.received ?? []).find((each) => each.box === box);
  return {
    arrivals,
    expected: steps[0].changes[box]?.expected,
    value: sum ?? arrivals.at(-1)?.value,
    isSum: Boolean(sum) || arrivals.length < 2,
    afterHooks: received && "before_hooks" in received ? values[received.gradient] : undefined,
  };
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
        g: numberAt(gradient, results[n]),
        slope: slopeOf(n),
      });
    }
    return { box, gradient, packed, terms };
  });
}

/** The fewest extra digits with which these terms, as written, add up to the total. */
export function digitsFor(terms, total) {
  for (let extra = 0; extra <= MOST_DIGITS; extra += 1) {
    const read = (x) => fromJson(formatNumber(x, extra));
    const sum = terms.reduce((sum, { g, slope }) => sum + read(read(g) * read(slope)), 0);
    if (formatNumber(sum) === formatNumber(total)) return extra;
  }
  return undefined;
}
