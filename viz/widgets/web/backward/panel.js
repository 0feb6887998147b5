// The right pane: one step's record, told in the order in which things happen.

import { html } from "../dom.js";
import { equation, failureCard, more, note, section } from "../parts.js";
import { valueElement } from "../values.js";
import { chainRules, few, foldHeading, folding, headlines } from "./telling.js";
import { nameOfBoxes, ruleSource, stepHeading } from "./telling.js";

const EXPECTED_SHOWN = 40;
const CHOOSE = "Click a gradient's tiles or numbers to see its terms.";
const QUEUE_LETTERS = 36; // long names would push the ledgers out of sight

function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(count) / 3), 3);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** The elements that explain step `shown`, less what would answer a `question` about the next. */
export function explain(recording, view, shown, question, lens) {
  const index = question === "gradient" ? shown + 1 : shown;
  const step = recording.steps[index];
  const value = (number) => valueElement(recording.values[number]);
  /** A value or gradient of this box, whose cells open the lens. */
  const own = (box, number) =>
    valueElement(
      recording.values[number],
      box in recording.names && ((cell) => lens.open(box, cell)),
    );
  const name = (id) => recording.names[id];
  const nameOfNode = (ids) => nameOfBoxes(recording, ids);
  const sentTo = (box, ...rest) =>
    html("div.mg-equation", html("span.mg-arrow", `to ${name(box)}:`), rest);

  function seed() {
    const waiting = Object.entries(step.changes).filter(([id]) => id !== step.boxes[0]);
    waiting.sort(([, a], [, b]) => b.expected - a.expected);
    const chips = waiting
      .slice(0, EXPECTED_SHOWN)
      .map(([id, { expected }]) => html("span.mg-chip.mg-waiting", `${name(id)}: ${expected}`));
    return [
      html("div.mg-title", html("strong", "The seed")),
      step.freed_already &&
        failureCard({
          title: "An earlier backward() freed this graph's saved values.",
          notes: [
            "The steps end at the first rule that needs one. To keep them, call viz.stepper " +
              "before backward(), or use backward(retain_graph=True).",
          ],
        }),
      section(
        "Backward starts from the output",
        equation(`gradient of ${name(step.boxes[0])}`, own(step.boxes[0], step.seed)),
      ),
      chips.length > 0 &&
        section(
          "Gradients that each node expects",
          note("One for each use. A node waits until it has them all."),
          html("div.mg-chips", chips, more(waiting.length - chips.length)),
        ),
    ];
  }

  function received() {
    if (step.received.length === 0) return !step.failure && note("None, so none goes on.");
    return step.received.map(({ box, gradient, before_hooks }) => [
      before_hooks !== undefined && equation("before its hooks", value(before_hooks)),
      equation(step.boxes.length > 1 ? `g for ${name(box)}` : "g", own(box, gradient)),
    ]);
  }

  function given() {
    // The rule's `y` may be the user's `W2`.
    const label = ({ box, name: theirs, value: number }) => {
      const isPlain = !box || name(box) === recording.values[number].text;
      return isPlain ? `the rule's ${theirs}` : `${name(box)} (the rule's ${theirs})`;
    };
    const arrays = step.arguments.filter((each) => "value" in each);
    const settings = step.arguments.filter((each) => "text" in each);
    return [
      arrays.map((each) =>
        equation(
          label(each),
          own(each.box, each.value),
          each.recomputed && html("em", "recomputed"),
        ),
      ),
      settings.length > 0 && note(settings.map((each) => `${each.name} = ${each.text}`).join(", ")),
    ];
  }

  function sent(each) {
    const gradient = own(each.box, each.gradient);
    const { example, broadcast, numbers, equals } = each;
    return html(
      "div.mg-sent",
      example &&
        note(example.place && `${example.place}: `, html("span.mg-mono", example.arithmetic)),
      broadcast && note("broadcasting undone: ", html("span.mg-mono", broadcast)),
      sentTo(each.box, numbers && html("span", `${numbers} ${equals}`), html("strong", gradient)),
    );
  }

  const source = ({ rule, returned_at }, i) =>
    step.sent[i - 1]?.rule !== rule && ruleSource(recording.rules[rule], returned_at);

  function arrival({ more: skipped, number, sender, text, owned }, isAlone) {
    if (skipped) return html("span.mg-faint", `… ${skipped} more …`);
    const from = `from ${sender}${text && `: ${text}`}`;
    if (typeof owned !== "boolean")
      return !isAlone && html("span.mg-arrival", `#${number} ${from}`);
    const kind = owned ? "owned" : "borrowed";
    const words = isAlone ? kind : `#${number} ${kind}, ${from}`;
    const chip = html(`span.mg-arrival.mg-${kind}`, words);
    chip.title = owned
      ? "Nobody else holds this buffer, so the accumulator may add into it."
      : "Others may hold this buffer, so the accumulator must not change it.";
    return chip;
  }

  function ledger({ box, sum, count, expected, ready, total }) {
    const status = html(`strong.mg-${ready ? "ready" : "waiting"}`, ready ? "ready" : "waiting");
    return [
      html("div.mg-ledger", `${name(box)}: ${sum}, ${count} of ${expected}, `, status),
      count > 1 && total !== undefined && equation("sum", recording.values[total].text),
    ];
  }

  function buffers({ box, expected, held, arrivals, order }) {
    const added = held ? "held: nothing is added until all are here" : `added ${order.join(" + ")}`;
    const chips = arrivals.map((each) => arrival(each, expected === 1)).filter(Boolean);
    const summed = expected > 1 && (held || order.length > 1) && html("span.mg-order", added);
    return chips.length > 0 && html("div.mg-chips.mg-arrivals", `${name(box)}:`, chips, summed);
  }

  function leaf({ frozen, earlier, this_pass, total, equals = "=" }) {
    if (frozen) return section("Leaf", note("It no longer requires a gradient, so keeps none."));
    const term = (label, shown) => html("span.mg-term", shown, html("small", label));
    const isFirst = recording.values[earlier].text === "None";
    const isNumber = recording.values[total].shape.length === 0;
    return section(
      "A leaf: earlier passes + this pass",
      html(
        "div.mg-equation.mg-leaf",
        [term("earlier passes", value(earlier)), "+"],
        term("this pass", own(step.boxes[0], this_pass)),
        (isNumber || !isFirst) && [equals, html("strong", term("new .grad", value(total)))],
      ),
      note("backward() would leave this in .grad. The stepper changes nothing."),
    );
  }

  function queue() {
    let room = QUEUE_LETTERS;
    const labels = step.queue.map(nameOfNode).filter((each, i) => (room -= each.length) > 0 || !i);
    const chips = labels.map((label) => html("span.mg-chip.mg-ready", label));
    const empty = chips.length === 0 && note("Empty: the pass is complete.");
    return section(
      "Ready queue, next first",
      html("div.mg-chips", chips, more(step.queue_length - chips.length), empty),
    );
  }

  function memory(count) {
    const amount = count ? bytes(count) : "0 bytes";
    return section("Freed here by backward()", html("div.mg-freed", amount));
  }

  function heading() {
    return [
      stepHeading(recording, step),
      question !== "gradient" && [
        chainRules(step.sent.map((each) => each.maths)),
        headlines(step.sent.map((each) => each.headline)),
      ],
      question !== "gradient" && step.about && note(step.about),
    ];
  }

  function inputs() {
    const parts = [section("Gradient in", received()), section("Saved for the rule", given())];
    return html("div.mg-columns", parts);
  }

  function node() {
    const hooked = step.received.some((each) => "before_hooks" in each);
    return [
      heading(),
      step.failure && failureCard(step.failure),
      step.warning && failureCard(step.warning, true),
      (hooked || !step.leaf) && inputs(),
      section("Gradients out", step.sent.map(sent)),
      step.sent.length > 0 && folding(recording, "The rule's source", step.sent.map(source)),
      section(
        "Did not finish",
        step.unfinished?.map((rule) => ruleSource(recording.rules[rule])),
      ),
      step.leaf && leaf(step.leaf),
    ];
  }

  /** The steps in a folded box, as one: the gradients that crossed its border. */
  function folded(fold, hidden, first, last) {
    const inside = new Set(hidden.flatMap((each) => each.boxes));
    const members = new Set(fold.members);
    const all = hidden.flatMap((each) => each.sent);
    const fed = new Map();
    for (const { box } of all) fed.set(box, (fed.get(box) ?? 0) + 1);
    const expected = (box) => recording.steps[0].changes[box].expected;
    const entered = hidden
      .flatMap((each) => each.received)
      .filter(({ box }) => (fed.get(box) ?? 0) < expected(box));
    const sums = new Map();
    for (const { changes, sent: gradients } of hidden) {
      for (const { box } of gradients) if (!inside.has(box)) sums.set(box, changes[box]);
    }
    const outside = [...sums].sort(([a], [b]) => members.has(a) - members.has(b));
    const warned = hidden.find((each) => each.warning);
    return [
      foldHeading(recording, fold, first, index, last),
      step.failure && failureCard(step.failure),
      warned && failureCard(warned.warning, true),
      section(
        "Gradients that went in",
        few(entered, ({ box, gradient }) => equation(`g for ${name(box)}`, own(box, gradient))),
      ),
      section(
        "Gradients that came out, as each receiver's sum so far",
        few(outside, ([box, { count, gradient }]) =>
          sentTo(
            box,
            gradient !== undefined && html("strong", own(box, gradient)),
            !question && html("span.mg-faint", `${count} of ${expected(box)}`),
          ),
        ),
      ),
    ];
  }

  if (question === "gradient") return [html("div.mg-story", heading(), inputs())];
  const fold = view.folds[view.foldAt(index)];
  const { first, last } = view.stretch(index);
  const told = recording.steps.slice(first, index + 1).filter((s) => !fold || !s.unfocused);
  const freed = told.reduce((sum, each) => sum + (each.freed_bytes ?? 0), 0);
  const machinery = [
    !fold && section(`Buffers (${recording.accumulator} accumulator)`, step.ledgers?.map(buffers)),
    !step.failure && html("div.mg-columns", queue(), (fold || step.kind === "op") && memory(freed)),
  ];
  // The outcome has a place of its own, so that a long rule cannot push it out of sight.
  const outcome = question
    ? section("Ledgers and ready queue", note("Hidden until you answer."))
    : [
        step.sent?.some((each) => each.terms) && note(CHOOSE),
        !fold && section("Ledgers", step.ledgers?.map(ledger)),
        folding(recording, "Buffers, queue and memory", machinery, recording.machinery),
      ];
  const story = fold ? folded(fold, told, first, last) : index === 0 ? seed() : node();
  return [html("div.mg-story", story), html("div.mg-outcome", outcome)];
}
