// Numbers and indices as text, written as words.py writes them.

/** A tie goes to the even digit, as in Python. `toPrecision` alone would round 0.03125 up. */
function roundedTo(number, digits) {
  const [mantissa, exponent] = number.toExponential(40).split("e");
  const tie = mantissa.match(new RegExp(`^(-?\\d\\.\\d{${digits - 2}}[02468])50*$`));
  return Number(tie ? `${tie[1]}e${exponent}` : number.toPrecision(digits));
}

/** Four significant digits, or fewer where they would be long, and `extra` more. */
export function formatNumber(number, extra = 0) {
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "nan" : number > 0 ? "inf" : "-inf";
  const size = Math.abs(number);
  const whole = size >= 1e3 && size < 1e6 && Math.floor(Math.log10(size)) + 1;
  const rounded = roundedTo(number, extra + (whole || (size >= 0.1 && size < 1e3 ? 4 : 3)));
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
