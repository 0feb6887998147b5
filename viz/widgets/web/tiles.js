// A value's tiles (see model/tiles.py). A cell is known by its place in the value's `numbers`.

import { clamp, svg } from "./dom.js";
import { formatNumber, fromJson, indexOf, indexText } from "./numbers.js";

const SHADES = 8; // on each side of zero, as in palette.py
const [GAP, LABEL, LETTER] = [5, 11, 5.2]; // pixels; a label stands above its tile
const TICKS_FROM = 13; // the size of a cell whose row and column are numbered
const NUMBERS_FROM = 40; // and of one that has its number written in it

/** The fill for a shade from -SHADES to SHADES. The next one up is for nan and inf. */
function fillOf(shade) {
  const colour = (role, light) => `var(--mg-graph-heat-${role}, ${light})`;
  if (shade > SHADES) return colour("nonfinite", "#101010");
  const full = shade > 0 ? colour("plus-8", "#d4480f") : colour("minus-8", "#1b62b8");
  const part = (100 * Math.abs(shade)) / SHADES;
  return `color-mix(in srgb, ${full} ${part}%, ${colour("zero", "#eceef1")})`;
}

/** One path for each shade, from `[shade, square]` pairs. */
function shadedPaths(cells) {
  const squares = new Map();
  for (const [shade, square] of cells) squares.set(shade, (squares.get(shade) ?? "") + square);
  const look = { "shape-rendering": "crispEdges" };
  return [...squares].map(([shade, d]) =>
    svg("path", { d, style: `fill:${fillOf(shade)}`, ...look }),
  );
}

const squareAt = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;

/** The small tiles of a box, from their letters (see render/tiles.py). */
export function thumbnail(letters) {
  const [across, down, ...rows] = letters.split(" ");
  const cells = rows.flatMap((row, y) =>
    [...row.matchAll(/([a-z])\1*/g)].map(({ 0: run, index }) => [
      run.charCodeAt(0) - "a".charCodeAt(0) - SHADES,
      squareAt(index * across, y * down, run.length * across, down),
    ]),
  );
  return { paths: shadedPaths(cells), width: rows[0].length * across, height: rows.length * down };
}

/** How the cells of a value stand in tiles, and what each is called. A long vector wraps. */
export function gridOf({ shape, tiling }) {
  const [height = 1, width = 1] = [1, ...shape].slice(shape.length ? -2 : 2);
  const total = shape.slice(0, -2).reduce((a, b) => a * b, 1);
  const { kept: count = total, rows = height, columns = width, block = [1, 1] } = tiling ?? {};
  const size = rows * columns;
  const wrap = shape.length === 1 ? Math.min(columns, columns > 256 ? 32 : 16) : columns;
  const tileIndex = (tile) => indexOf(tile, shape.slice(0, -2));
  const span = (at, length, end) =>
    length === 1 ? at : `${at * length}:${Math.min((at + 1) * length, end)}`;

  function place(cell) {
    const [tile, row, column] = indexOf(cell, [count, rows, columns]);
    const index = [...tileIndex(tile), span(row, block[0], height), span(column, block[1], width)];
    return indexText(index.slice(index.length - shape.length));
  }

  const group = shape.slice(0, -2).findLast((length) => length > 1) ?? 1; // these stand in a row
  const isMeans = block[0] * block[1] > 1;
  const cells = { rows: Math.ceil(size / wrap), columns: wrap };
  return { count, total, size, group, isMeans, block, tileIndex, place, ...cells };
}

/** The largest cells at which these tiles fit, or else the smallest at which they can be read. */
function arrange({ rows, columns, group, tileIndex, total }, tiles, room) {
  const label = total > 1 ? tileIndex(total - 1).join(",").length * LETTER : 0;
  const smallest = Math.min(Math.ceil(14 / Math.max(rows, columns)), room.cell);
  for (let size = room.cell; ; size -= 1) {
    // A flat or a thin tile is still to be seen.
    const [high, wide] = [rows, columns].map((n) =>
      Math.max(size, Math.min(room.cell, 24, Math.floor((3 * room.cell) / n))),
    );
    const ticks = Boolean(room.ticks) && size >= TICKS_FROM;
    const [left, top] = [ticks ? 16 : 0, (label ? LABEL : 0) + (ticks ? LABEL : 0)];
    const stepX = left + Math.max(columns * wide, label) + GAP;
    const stepY = top + rows * high + GAP;
    const across = Math.max(Math.floor((room.width + GAP) / stepX), 1);
    let [x, y] = [-1, 0];
    const places = tiles.map((tile, i) => {
      const isNewGroup =
        i > 0 && group > 2 && Math.floor(tile / group) > Math.floor(tiles[i - 1] / group);
      [x, y] = x + 1 === across || isNewGroup ? [0, y + 1] : [x + 1, y];
      return { tile, x: x * stepX + left, y: y * stepY + top };
    });
    const fits = (y + 1) * stepY - GAP <= room.height && stepX - GAP <= room.width;
    if (fits || size <= smallest) return { places, wide, high, ticks };
  }
}

/**
 * Draws `tiles` of the value, all by default, in `room`: `{width, height, cell, ticks, cut}`. With
 * `cut`, those that do not fit are left out. The callbacks hear of the cell under the pointer.
 */
export function createSheet(value, room, { tiles, onPoint, onChoose } = {}) {
  const grid = gridOf(value);
  const { rows, columns, size } = grid;
  const numbers = value.numbers.map(fromJson);
  const scale = numbers.reduce(
    (top, x) => (Number.isFinite(x) ? Math.max(top, Math.abs(x)) : top),
    0,
  );
  const all = arrange(grid, tiles ?? [...Array(grid.count).keys()], room);
  const { wide, high } = all;
  const places = all.places.filter(({ y }, i) => !room.cut || !i || y + rows * high <= room.height);
  const byTile = new Map(places.map((place) => [place.tile, place]));
  const cells = places.flatMap(({ tile }) =>
    Array.from({ length: size }, (_, i) => tile * size + i),
  );

  function shadeOf(x) {
    if (!Number.isFinite(x)) return SHADES + 1;
    return x && Math.sign(x) * Math.max(1, Math.round((Math.abs(x) / scale) * SHADES));
  }

  function corner(cell) {
    const { x, y } = byTile.get(Math.floor(cell / size));
    return [x + ((cell % size) % columns) * wide, y + Math.floor((cell % size) / columns) * high];
  }

  /** Neighbours of one shade as one rectangle, since most cells of a sparse tile are alike. */
  function runs() {
    const found = [];
    for (const cell of cells) {
      const shade = shadeOf(numbers[cell]);
      if ((cell % size) % columns > 0 && found.at(-1).shade === shade) found.at(-1).length += 1;
      else found.push({ cell, shade, length: 1 });
    }
    return found.map(({ cell, shade, length }) => [
      shade,
      squareAt(...corner(cell), length * wide, high),
    ]);
  }

  function labels({ tile, x, y }) {
    const title = grid.total > 1 && grid.tileIndex(tile).join(",");
    const tick = (words, x, y, anchor) =>
      svg("text", { x, y, "text-anchor": anchor }, String(words));
    const [down, across] =
      value.shape.length === 1 ? [columns * grid.block[1], grid.block[1]] : grid.block;
    const count = (length, make) => (all.ticks && size > 1 ? Array.from({ length }, make) : []);
    return [
      title && tick(title, x, y - 2 - all.ticks * LABEL, "start"),
      count(columns, (_, j) => tick(j * across, x + (j + 0.5) * wide, y - 2, "middle")),
      count(rows, (_, i) => tick(i * down, x - 3, y + (i + 0.5) * high + 3, "end")),
    ];
  }

  function written(cell) {
    const [x, y] = corner(cell);
    const look = Math.abs(shadeOf(numbers[cell])) > 5 ? "mg-on-dark" : "mg-on-light";
    const words = formatNumber(numbers[cell]);
    const style = `font-size:${Math.min(12, (1.7 * wide) / words.length - 0.5)}px`;
    return svg("text", { x: x + wide / 2, y: y + high / 2 + 4, class: look, style }, words);
  }

  const width = Math.max(...places.map(({ x }) => x)) + Math.max(columns * wide, 30);
  const height = places.at(-1).y + rows * high;
  const square = (cell) => squareAt(...corner(cell), wide, high);
  const marks = {};
  for (const name of ["veil", "lit", "aside", "chosen"])
    marks[name] = svg("path", { class: `mg-${name}-cells` });
  const title = svg("title", {});
  const element = svg(
    "svg",
    { class: "mg-graph mg-tile-sheet", width, height, viewBox: `0 0 ${width} ${height}` },
    title,
    shadedPaths(runs()),
    places.map(labels),
    wide >= NUMBERS_FROM && cells.map(written),
    Object.values(marks),
  );

  /** The nearest, so that a click on a label or in a gap still finds one. */
  function cellAt({ clientX, clientY }) {
    const frame = element.getBoundingClientRect();
    const [px, py] = [
      ((clientX - frame.x) * width) / frame.width,
      ((clientY - frame.y) * height) / frame.height,
    ];
    const { tile, x, y } =
      places.findLast((at) => at.x - GAP <= px && at.y - LABEL <= py) ?? places[0];
    const row = clamp(Math.floor((py - y) / high), 0, rows - 1);
    const column = clamp(Math.floor((px - x) / wide), 0, columns - 1);
    return tile * size + Math.min(row * columns + column, size - 1);
  }

  element.onpointermove = (event) => {
    const cell = cellAt(event);
    const mean = grid.isMeans ? "mean of " : "";
    if (onPoint) onPoint(cell);
    else title.textContent = `${mean}${grid.place(cell)} = ${formatNumber(numbers[cell])}`;
  };
  element.onpointerleave = () => onPoint?.(undefined);
  element.onclick = (event) => onChoose?.(cellAt(event));

  /** Outlines these cells: "chosen", "aside", or "lit", which also dims all others. */
  function mark(kind, wanted) {
    const drawn = wanted.filter((cell) => byTile.has(Math.floor(cell / size)));
    // A side that two cells share is left out, so that a window has one outline.
    const sides = new Set();
    for (const [x, y] of drawn.map(corner)) {
      const level = [y, y + high].map((at) => `M${x} ${at}h${wide}`);
      const upright = [x, x + wide].map((at) => `M${at} ${y}v${high}`);
      for (const side of [...level, ...upright]) sides.delete(side) || sides.add(side);
    }
    marks[kind].setAttribute("d", [...sides].join(""));
    if (kind !== "lit") return;
    // A square within a tile's outline is a hole in it.
    const whole = places.map(({ x, y }) => squareAt(x, y, columns * wide, rows * high));
    marks.veil.setAttribute("d", [...whole, ...drawn.map(square)].join(""));
  }

  return { element, mark, shown: places.length };
}
