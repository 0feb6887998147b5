// Predict mode's verdicts. Each reason is read from the engine's record of the pass.

const TOLERANCE = 0.01; // a student rounds too

/** "0.5", "-1/3", "1e-3", "nan" or "inf". Anything else gives undefined. */
function parseNumber(text) {
  const words = text.trim().toLowerCase().replaceAll("−", "-");
  const special = new Map([["nan", NaN], ["inf", Infinity], ["-inf", -Infinity]]);
  if (special.has(words)) return special.get(words);
  const parts = words.split("/").map((part) => (part.trim() ? Number(part) : NaN));
  return parts.length > 2 || parts.some(Number.isNaN) ? undefined : parts[0] / (parts[1] ?? 1);
}

function isClose(typed, exact) {
  if (!Number.isFinite(exact)) return Object.is(typed, exact);
  return Math.abs(typed - exact) <= TOLERANCE * Math.abs(exact);
}

/** `{right, why}` for a click on box `id`. It never lists the queue, which has the next answers. */
export function judgeNode({ steps, names, leaves_first }, history, view, index, id) {
  const next = steps[index + 1].boxes;
  const label = (box) => view.folds[view.ownerOf(box)]?.name ?? names[box];
  const winner = label(next[0]);
  const isEager = leaves_first && steps[index + 1].kind === "leaf";
  const order = (rule) => (isEager ? "PyTorch fills a leaf's .grad as soon as it can" : rule);
  const rivals = steps[index].queue_length - 1;
  if (id === undefined || next.some((box) => view.ownerOf(box) === id)) {
    const rule = order("the latest-made runs first");
    const reason = rivals ? `${rivals + 1} nodes are ready, and ${rule}` : "";
    const why = `${winner} runs next: ${reason || "no other node is ready"}.`;
    return { right: true, why };
  }
  const wrong = (reason) => ({ right: false, why: `${reason}. ${winner} runs next.` });
  const name = view.folds[id]?.name ?? names[id];
  const members = (view.folds[id]?.members ?? [id]).filter(history.has);
  if (members.length === 0) return wrong(`${name} takes no gradient, so it never runs`);
  const states = members.map((member) => history.at(member, index));
  if (states.some(({ state }) => state === "ready")) {
    return wrong(`${name} and ${winner} are both ready, and ${order("the later-made runs first")}`);
  }
  const waiting = states.findLast(({ state }) => state === "waiting");
  if (!waiting) return wrong(`${name} has already run`);
  if (id in view.folds) return wrong(`No node in ${name} has all its gradients, so it must wait`);
  const { count, expected } = waiting;
  if (count === expected) return wrong(`${name} must wait for the other results of its op`);
  const gradients = expected === 1 ? "gradient" : "gradients";
  return wrong(`${name} has ${count} of its ${expected} ${gradients}, so it must wait`);
}

/** `{right, why}` for what was typed, or `{hint}` if it cannot be read. Undefined is a skip. */
export function judgeGradient({ names, values }, step, text) {
  const { question } = step;
  const sent = step.sent[question.sent];
  const name = names[sent.box];
  if ("terms" in question) return judgeTerms(question, text);

  const { value, g: incoming = "", by_hand = "" } = question;
  const [exact, g, byHand] = [value, incoming, by_hand].map(parseNumber);
  const truth = `${name} gets ${question.working}${question.place && ` at ${question.place}`}.`;
  if (text === undefined) return { why: truth };
  const typed = parseNumber(text);
  if (typed === undefined) return { hint: "Type a number, such as 6, -0.25, 1/3 or nan." };
  if (isClose(typed, exact)) return { right: true, why: truth };
  if (byHand !== undefined && isClose(typed, byHand)) {
    return { right: true, why: `That is what the rounded numbers give. More exactly, ${truth}` };
  }

  const scalar = (number) => parseNumber(values[number]?.text ?? "");
  const others = step.sent.filter((each) => each.box !== sent.box);
  const slips = [
    [g && exact / g, `That is the local derivative; multiply by g, which is ${question.g}.`],
    [g, "That is g, the gradient that came in; multiply by the local derivative."],
    [-exact, "The size is right, and the sign is not."],
    ...others.map((each) => [scalar(each.gradient), `That is what ${names[each.box]} gets.`]),
    [scalar(step.changes[sent.box].gradient), `That is ${name}'s whole sum, not this one term.`],
  ];
  const slip = slips.find(([number]) => Number.isFinite(number) && isClose(typed, number));
  return { right: false, why: slip ? `${slip[1]} ${truth}` : truth };
}

function judgeTerms({ terms, working }, text) {
  const why = `It is ${terms}: ${working}.`;
  if (text === undefined) return { why };
  if (!/^\s*\d+\s*$/.test(text)) return { hint: "Type a whole number, such as 32." };
  return { right: Number(text) === terms, why };
}
