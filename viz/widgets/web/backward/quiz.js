// Predict mode: a strip that asks about the next step, and holds it back until there is an answer.

import { judgeGradient, judgeNode } from "./answers.js";
import { button, html } from "../dom.js";
import { createScore } from "./score.js";

const MODES = { off: "off", node: "next node", gradient: "gradient", both: "both" };

/** The callbacks hear that a question is settled, of a new mode, of a review's end and of a new start. */
export function createQuiz(recording, history, { onAnswer, onMode, onContinue, onRestart }) {
  const { steps, names } = recording;
  let results; // read when predict mode is first on
  let [mode, view, index, pending] = ["off"];

  const select = html("select", Object.values(MODES).map((words) => html("option", words)));
  select.setAttribute("aria-label", "Predict");
  select.addEventListener("change", () => onMode(Object.keys(MODES)[select.selectedIndex]));
  const prompt = html("strong.mg-prompt");
  const input = Object.assign(html("input"), { type: "text", autocomplete: "off" });
  input.setAttribute("aria-label", "Your answer");
  input.addEventListener("keydown", (event) => event.key === "Enter" && check());
  const typing = html("span.mg-typing", input, button("Check", "Check", check));
  const skip = button("Skip", "Skip", () => settle(judge(undefined), "skipped"));
  const onward = button("Next question", "Next question", () => {
    onContinue();
    input.focus({ preventScroll: true });
  });
  const again = button("Start again", "Start again", () => {
    results.clear();
    onRestart();
    focusAnswer();
  });
  const given = html("div.mg-given");
  const score = html("span.mg-score");
  const verdict = html("div.mg-verdict");
  verdict.setAttribute("role", "status");
  const asking = html("div.mg-asking", prompt, typing, skip, onward, score, again, given);
  const element = html("div.mg-quiz", asking, verdict);

  /** "node" or "gradient", if that is still to be asked about the step after `from`. */
  function questionAfter(from, within) {
    const next = from + 1;
    if (mode === "off" || from < 0 || next >= steps.length || steps[next].unfocused) return undefined;
    const isOpen = (kind) => [kind, "both"].includes(mode) && !results.has(`${kind} ${next}`);
    const fold = within.foldAt(next);
    // A box in another view cannot be clicked, and a folded box is stepped over whole.
    if (!within.holds(next) || (fold && fold === within.foldAt(from))) return undefined;
    if (isOpen("node")) return "node";
    return isOpen("gradient") && !fold && steps[next].question ? "gradient" : undefined;
  }

  function judge(answer) {
    if (pending === "node") return judgeNode(recording, history, view, index, answer);
    return judgeGradient(recording, steps[index + 1], answer);
  }

  function tell(kind, ...words) {
    verdict.dataset.verdict = kind;
    verdict.replaceChildren(...words);
  }

  function settle({ right, why, hint }, result = right ? "right" : "wrong") {
    if (hint) return tell("hint", hint);
    results.note(`${pending} ${index + 1}`, result);
    input.value = "";
    onAnswer(pending === "gradient" && result !== "right");
    const word = { right: "✓ Right. ", wrong: "✕ Wrong. ", skipped: "Skipped. " }[result];
    tell(result, html("strong", word), why);
    focusAnswer();
  }

  function focusAnswer() {
    (pending === "gradient" ? input : element.closest(".mg-stepper")).focus({ preventScroll: true });
  }

  function check() {
    settle(judge(input.value));
  }

  function wording() {
    if (pending === "node") {
      const order = `${recording.leaves_first ? "leaves go first, then " : ""}the last made`;
      return `Which node runs next? Click its box. (If several are ready: ${order}.)`;
    }
    if (index < 0) return "The questions start with the backward pass. Press Next.";
    if (index === steps.length - 1) return "That was the last step.";
    const isAnswered = ["node", "gradient"].some((kind) => results.has(`${kind} ${index + 1}`));
    if (!pending) return isAnswered ? "You have answered this one. Press Next." : "Press Next.";
    const { question, sent, boxes } = steps[index + 1];
    const { box, input: operand } = sent[question.sent];
    const isRepeated = sent.filter((each) => each.box === box).length > 1;
    const [from, to] = [names[boxes[0]], names[box] + (isRepeated ? `, as ${operand}` : "")];
    if ("terms" in question) {
      return `How many terms are added up in each element that ${from} sends to ${to}?`;
    }
    return `What gradient does ${from} send to ${to}${question.place && `, at ${question.place}`}?`;
  }

  /** Returns the kind of question that now waits, if any. One that would hide a review waits. */
  function show(newMode, newView, newIndex, isReview) {
    [mode, view, index] = [newMode, newView, newIndex];
    if (mode !== "off") results ??= createScore(recording);
    pending = questionAfter(index, view);
    onward.hidden = !(isReview && pending === "gradient");
    if (!onward.hidden) pending = undefined;
    select.selectedIndex = Object.keys(MODES).indexOf(mode);
    element.hidden = mode === "off";
    if (element.hidden) return undefined;
    prompt.textContent = onward.hidden ? wording() : "The rule and its working are on show.";
    const facts = pending === "gradient" ? steps[index + 1].question.given : undefined;
    given.textContent = facts?.length ? `There, ${facts.join(" and ")}.` : "";
    typing.hidden = pending !== "gradient";
    skip.hidden = !pending;
    const counts = ["right", "wrong", "skipped"].map((kind) => `${results.count(kind)} ${kind}`);
    score.textContent = counts.join(" · ");
    again.hidden = results.isEmpty();
    tell("");
    return pending;
  }

  return {
    element,
    chooser: html("label.mg-predict", "Predict", select),
    show,
    questionAfter,
    pick: (id) => settle(judge(id)),
    remind: () => tell("hint", "Answer first, or press Skip."),
  };
}
