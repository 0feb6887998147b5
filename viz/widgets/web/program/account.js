// The right pane: the op that just ran, what it gave, and what it left alive.

import { html } from "../dom.js";
import { equation, failureCard, more, note, section } from "../parts.js";
import { valueElement } from "../values.js";
import { variableTable } from "./memory.js";

const FREED_SHOWN = 20;

/** The elements that explain step `index`. */
export function account(data, index) {
  const step = data.steps[index];
  const line = data.lines[step.line];
  const forward = data.lines[line?.gradient_of];
  const heading = (words) => html("div.mg-heading", words);
  const value = (number) => valueElement(data.values[number]);

  function result({ name, value: number, slots, length }) {
    if (!slots) return equation(name, value(number));
    return [
      equation(name, `array of length ${length}${length > slots.length ? ", ending in" : ""}`),
      slots.map(([slot, each]) =>
        equation(`${name}[${slot}]`, typeof each === "string" ? each : value(each)),
      ),
    ];
  }

  function freed() {
    const names = step.freed.slice(0, FREED_SHOWN).map((name) => html("del", name));
    const nothing = names.length === 0 && html("span.mg-faint", "nothing");
    return html("div.mg-chips.mg-freed", names, more(step.freed.length - names.length), nothing);
  }

  const unlisted = step.result_count - step.results.length;
  const source = line?.source && html("div.mg-code.mg-forward", line.source);
  const title = html(
    "div.mg-title",
    html("strong", line?.op || (index === 0 ? "The inputs" : "The run")),
    line && html("span.mg-faint", `line ${step.line + 1}`),
    line && step.visit > 1 && html("span.mg-faint", `(run ${step.visit})`),
  );
  const story = html(
    "div.mg-story",
    title,
    forward && html("div.mg-origin", `gradient of line ${line.gradient_of + 1}: ${forward.op}`),
    line?.place && html("section", heading(`From ${line.place}`), source),
    step.failure && failureCard(step.failure),
    step.results.length > 0 &&
      html("section.mg-results", index > 0 && heading("Result"), step.results.map(result)),
    unlisted > 0 && note(more(unlisted)),
  );
  const scope = html(
    "div.mg-scope",
    index > 0 && section("Just freed", freed()),
    html("section", variableTable(data, index)),
  );
  return [story, scope];
}
