// What the lens shows of one box: all its tiles small, and one of them large.

import { html } from "../dom.js";
import { elementName, formatNumber, fromJson } from "../numbers.js";
import { note } from "../parts.js";
import { createSheet, gridOf } from "../tiles.js";

const ABOVE_AND_BELOW = 130; // pixels, for the words; as many again for the small tiles

/** `shown` has `[title, value]` pairs, which stand side by side in `frame`. */
export function createEnlarged(name, shown, frame, onChoose) {
  const grid = gridOf(shown[0][1]);
  const readout = html("div.mg-readout");
  let [chosen, large] = [];

  function read(cell = chosen) {
    const words = ([title, { numbers }]) => `${title} ${formatNumber(fromJson(numbers[cell]))}`;
    const what = (grid.isMeans ? "means of " : "") + elementName(name, grid.place(cell));
    readout.textContent = `${what}: ${shown.map(words).join(", ")}`;
  }

  function pair(selector, room, tiles) {
    const options = { tiles, onPoint: read, onChoose };
    const sheets = shown.map(([, value]) => createSheet(value, room, options));
    const figure = ([title], i) => html("div", html("div.mg-heading", title), sheets[i].element);
    const mark = (kind, cells) => sheets.forEach((sheet) => sheet.mark(kind, cells));
    return { element: html(selector, shown.map(figure)), mark, tile: tiles?.[0] };
  }

  const whole = frame.clientWidth - 24;
  const share = Math.floor(whole / shown.length) - 16;
  const small =
    grid.count > 1 && pair("div.mg-pair.mg-all-tiles", { width: share, height: 110, cell: 10 });
  const height = frame.clientHeight - ABOVE_AND_BELOW * (small ? 2 : 1);
  const isFlat = grid.columns > 2 * grid.rows; // then one stands above the other
  const room = isFlat ? { width: whole, height: height / shown.length } : { width: share, height };
  const place = html("div");

  function choose(cell) {
    chosen = cell;
    const tile = Math.floor(cell / grid.size);
    if (tile !== large?.tile) {
      large = pair("div.mg-pair", { ...room, cell: 56, ticks: true }, [tile]);
      place.replaceChildren(large.element);
    }
    for (const each of [large, small].filter(Boolean)) each.mark("chosen", [cell]);
    large.mark("aside", []);
    read();
  }

  const caveats = shown[0][1].tiling?.caveats.join(", ");
  return {
    parts: [small.element, place, readout, caveats && note(`Too large to show whole: ${caveats}.`)],
    grid,
    choose,
    outline: (cells) => large.mark("aside", cells),
  };
}
