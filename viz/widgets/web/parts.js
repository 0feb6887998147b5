// The pieces that both explanations are made of.

import { html } from "./dom.js";

export function section(title, ...children) {
  const content = children.flat(Infinity).filter(Boolean);
  return content.length > 0 && html("section", html("div.mg-heading", title), content);
}

export const note = (...children) => html("div.mg-note", children);
export const equation = (name, ...rest) => html("div.mg-equation", html("span", `${name} =`), rest);

export function failureCard({ title, arithmetic, notes }, harmless = false) {
  const lines = notes.map((line) =>
    line.startsWith("  ") ? html("div.mg-code", line.trim()) : html("div", line),
  );
  const numbers = arithmetic && html("div.mg-code", arithmetic);
  if (harmless) {
    const verdict = html("div", "The pass goes on, and this reaches no leaf.");
    return html("div.mg-warning", html("strong", `! ${title}`), numbers, lines, verdict);
  }
  return html("div.mg-failure", html("strong", `✕ ${title}`), numbers, lines);
}

export const more = (count) => count > 0 && `and ${count} more`;
