// Values as the static picture shows them: numbers, or tiles with their norm and range.

import { html, svg } from "./dom.js";
import { createSheet, gridOf, thumbnail } from "./tiles.js";

const LINE = 16;
const SMALL_ROOM = { width: 230, height: 84, cell: 12, cut: true };
const LARGE_ROOM = { width: 280, height: 220, cell: 44, ticks: true };

const isAlarming = (text) => /nan|inf/.test(text);
const word = (tag, words) => html(isAlarming(words) ? `${tag}.mg-alarm` : tag, words);
const wraps = (shape, cells) => shape?.length === 1 && cells.length > 1;

/** A vector that wraps is punctuated as a list, or it would read as a matrix. */
function listed(shape, cells) {
  if (!wraps(shape, cells)) return cells;
  const last = (i, j) => i === cells.length - 1 && j === cells[i].length - 1;
  return cells.map((row, i) =>
    row.map((cell, j) => `${i + j === 0 ? "[" : ""}${cell}${last(i, j) ? "]" : ","}`),
  );
}

/** Sparse rows, as sent or merged. Touched rows are lit and bold. */
function rowTable({ title, lines }) {
  const body = lines.map(({ row, text, lit, note }) =>
    html(
      lit ? "div.mg-touched" : "div",
      html("span", `${row}:`),
      html(isAlarming(text) ? "span.mg-alarm" : "span", text),
      html("span", note),
    ),
  );
  return html("div", html("div.mg-note", title), html("div.mg-rows", body));
}

function numbersElement({ text, shape, cells }, onChoose) {
  const items = cells.flat().map((words, cell) => {
    const item = word("span", words);
    if (onChoose) item.onclick = () => onChoose(cell);
    return item;
  });
  const matrix = html("span.mg-matrix", items);
  matrix.style.gridTemplateColumns = `repeat(${cells[0].length}, auto)`;
  matrix.title = text;
  if (wraps(shape, cells)) {
    // As a sentence, which breaks where the panel ends.
    matrix.replaceChildren(...items.flatMap((item, i) => [i ? ", " : "[", item]), "]");
    matrix.style.cssText = "display:inline;border:0;padding:0;white-space:normal";
  }
  return matrix;
}

/** With no `onChoose`, a click enlarges a tile where it stands, and another goes back. */
function tilesElement(value, onChoose) {
  const { total, size, isMeans } = gridOf(value);
  function enlarge(cell) {
    const back = () => large.element.replaceWith(small.element);
    const large = createSheet(value, LARGE_ROOM, {
      tiles: [Math.floor(cell / size)],
      onChoose: back,
    });
    small.element.replaceWith(large.element);
  }
  const small = createSheet(value, SMALL_ROOM, { onChoose: onChoose ?? enlarge });
  const first = small.shown < total && `${small.shown} of ${total} tiles`;
  return [small.element, [first, isMeans && value.tiling.caveats.at(-1)]];
}

/** For a value whose numbers the recording had no room for. */
function thumbnailElement({ letters, caveats }) {
  const { paths, width, height } = thumbnail(letters);
  return [svg("svg", { class: "mg-graph", width, height }, paths), caveats];
}

function plainElement(value, onChoose) {
  const { text, shape, cells, lines, rows, numbers, letters } = value;
  if (rows) return html("div.mg-sparse", rowTable(rows.sent), rowTable(rows.merged));
  if (cells?.length && shape.length) return numbersElement(value, onChoose);
  if (!lines) return word("span", text);
  let [tiles, caveats] = [undefined, []];
  if (numbers) [tiles, caveats] = tilesElement(value, onChoose);
  else if (letters) [tiles, caveats] = thumbnailElement(value);
  const remarks = caveats.map((line) => line && html("div.mg-faint", line));
  return html(
    "span.mg-value",
    tiles,
    html(
      "div",
      lines.map((line) => word("div", line)),
      remarks,
    ),
  );
}

/** A value for the explanation. `onChoose(cell)` hears of a click, and has no cell for a key. */
export function valueElement(value, onChoose) {
  const element = plainElement(value, onChoose);
  if (!onChoose || !value.numbers?.length) return element;
  element.classList.add("mg-choosable");
  element.tabIndex = 0;
  element.setAttribute("role", "button");
  element.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    onChoose();
  };
  if (!value.shape.length || value.rows) element.onclick = () => onChoose();
  return element;
}

/** A gradient for a box, drawn within the `blank` rectangle. Undefined means none has come. */
export function paintValue(value, blank) {
  const sides = ["x", "y", "width", "height"];
  const [left, top, width, height] = sides.map((side) => Number(blank.getAttribute(side)));
  const write = (words, x, y, anchor = "start", isQuiet = !value) => {
    const look = isQuiet ? "mg-quiet" : isAlarming(words) ? "mg-alarm" : "";
    return svg("text", { x, y: y + 12, "text-anchor": anchor, class: look }, words);
  };
  const middle = (lineCount) => top + (height - lineCount * LINE) / 2;

  const clickable = (x, y) => svg("rect", { x, y, width, height, fill: "transparent" });

  if (!value) return [write("not yet", left + width, middle(1), "end")];
  const { text, shape, norm, cells, letters, caveats, lines } = value;
  if (letters && height > LINE) {
    const tiles = thumbnail(letters);
    const look = {
      class: "mg-tiles",
      transform: `translate(${Math.round(left)} ${Math.round(top)})`,
    };
    const below = [lines.at(-1), ...caveats].map((line, i) =>
      write(line, left, top + tiles.height + i * LINE, "start", i > 0),
    );
    return [svg("g", look, clickable(0, 0), tiles.paths), ...below];
  }
  if (lines && height < 2 * LINE) return [write(`norm ${norm}`, left + width, top, "end")];
  if (lines) {
    const statistics = lines.slice(1, 1 + Math.floor(height / LINE));
    return statistics.map((line, i) => write(line, left, middle(statistics.length) + i * LINE));
  }
  if (!cells?.length) return [write(text, left + width, middle(1), "end")];
  const column = width / cells[0].length;
  const numbers = listed(shape, cells).flatMap((row, i) =>
    row.map((cell, j) => write(cell, left + (j + 1) * column, top + i * LINE, "end")),
  );
  return shape.length ? [svg("g", { class: "mg-tiles" }, clickable(left, top), numbers)] : numbers;
}
