// Numbers and indices as text, written as words.py writes them.

/** Four significant digits, or fewer where they would be long, and `extra` more. */
export function formatNumber(number, extra = 0) {
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "nan" : number > 0 ? "inf" : "-inf";
  const size = Math.abs(number);
  if (size >= 1e3 && size < 1e6) return String(Number(number.toFixed(extra)));
  const rounded = Number(number.toPrecision(extra + (size >= 0.1 && size < 1e3 ? 4 : 3)));
  const isLong = size > 0 && (size < 1e-3 || size >= 1e6);
  return isLong ? rounded.toExponential().replace("e+", "e") : String(rounded);
}

/** JSON has no nan or inf, so a recording has them as text. */
export const fromJson = (number) => Number({ inf: Infinity, "-inf": -Infinity }[number] ?? number);

/** The index of the element that comes `flat` places after the first. */
export function indexOf(flat, shape) {
  const index = [];
  for (const size of shape.toReversed()) {
    index.unshift(flat % size);
    flat = Math.floor(flat / size);
  }
  return index;
}

export const indexText = (index) => (index.length ? `[${index.join(", ")}]` : "");

/** `x[0, 1]`, or `(a + b)[0, 1]`. */
export const elementName = (name, place) =>
  place && !/^[\p{L}\p{N}_.']+$/u.test(name) ? `(${name})${place}` : name + place;
