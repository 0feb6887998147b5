// What the interpreter holds: the variables alive after a step, and live bytes over the whole run.

import { html, svg } from "../dom.js";

const VARIABLES_SHOWN = 60;

export function byteCount(count) {
  return `${count.toLocaleString("en")} B`;
}

/** Each step lists only what changed, so that a recording grows with the steps alone. */
function aliveAfter(steps, index) {
  const alive = new Map();
  for (const step of steps.slice(0, index + 1)) {
    for (const name of step.gone) alive.delete(name);
    for (const [name, size] of step.held) alive.set(name, size);
  }
  return alive;
}

export function variableTable({ steps, keep }, index) {
  const alive = [...aliveAfter(steps, index)].reverse();
  const made = new Set(steps[index].results.map(({ name }) => name));
  const largest = alive.reduce((most, [, size]) => Math.max(most, size), 1);
  const rows = alive.slice(0, VARIABLES_SHOWN).map(([name, size]) => {
    const bar = html("span.mg-bar");
    bar.style.width = `${(100 * size) / largest}%`;
    const isNew = index > 0 && made.has(name);
    const remark = [isNew && "new", keep.includes(name) && "kept"].filter(Boolean).join(", ");
    return html(
      isNew ? "div.mg-variable.mg-new" : "div.mg-variable",
      html("span", html("span.mg-name", name), remark && html("span.mg-faint", ` ${remark}`)),
      html("span", bar),
      html("span.mg-size", byteCount(size)),
    );
  });
  const total = alive.reduce((sum, [, size]) => sum + size, 0);
  const hidden = alive.length - rows.length;
  return [
    html("div.mg-heading", `Alive, newest first: ${alive.length}`),
    html("div.mg-variables", rows),
    hidden > 0 && html("div.mg-note", `and ${hidden} older`),
    total > steps[index].live_bytes &&
      html("div.mg-note", "Some of these share memory, which live bytes count once."),
  ];
}

/** One bar per step. `onPick(index)` hears of a click or a drag. */
export function createChart({ steps, lines }, onPick) {
  const peak = steps.reduce((most, step) => Math.max(most, step.live_bytes), 0);
  const gap = steps.length > 150 ? 0 : 0.06;
  const bar = (i) => {
    const height = (100 * steps[i].live_bytes) / (peak || 1);
    return `M${i + gap} 100v${-height}h${1 - 2 * gap}v${height}z`;
  };
  const isGradient = (i) => Number.isInteger(lines[steps[i].line]?.gradient_of);
  const bars = (wanted) => steps.map((_, i) => (isGradient(i) === wanted ? bar(i) : "")).join("");
  const now = svg("path", { class: "mg-now" });
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${steps.length} 100`, preserveAspectRatio: "none", role: "img" },
    svg("path", { class: "mg-forward-bars", d: bars(false) }),
    svg("path", { class: "mg-gradient-bars", d: bars(true) }),
    now,
  );
  plot.setAttribute("aria-label", "Live bytes after each step");

  function pick(event) {
    const { left, width } = plot.getBoundingClientRect();
    if (event.buttons === 1) onPick(Math.floor(((event.clientX - left) / width) * steps.length));
  }
  plot.addEventListener("pointerdown", pick);
  plot.addEventListener("pointermove", pick);

  const live = html("strong.mg-live");
  const peakStep = steps.findIndex((step) => step.live_bytes === peak);
  const caption = html(
    "div.mg-caption",
    html("span", "Live bytes: ", live),
    html("span.mg-key.mg-forward-bars", "forward ops"),
    bars(true) && html("span.mg-key.mg-gradient-bars", "gradient ops"),
    html("span.mg-place", `peak ${byteCount(peak)}, at step ${peakStep}`),
  );

  function show(index) {
    live.textContent = byteCount(steps[index].live_bytes);
    now.setAttribute("d", bar(index));
  }

  return { element: html("div.mg-chart", caption, plot), show };
}
