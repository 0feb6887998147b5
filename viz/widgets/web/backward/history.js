// What every node looked like at any step. A step lists only its changes, so this looks them up.

/** `at(id, step)` gives `{step, state, count, expected, gradient}`. */
export function createHistory(steps) {
  const byBox = new Map();
  steps.forEach(({ changes }, step) => {
    for (const [id, change] of Object.entries(changes)) {
      if (!byBox.has(id)) byBox.set(id, []);
      const states = byBox.get(id);
      states.push({ ...states.at(-1), ...change, step });
    }
  });
  return {
    has: (id) => byBox.has(id),
    at: (id, index) => byBox.get(id).findLast(({ step }) => step <= index),
    // A box's last change is its own step, unless a failure came first.
    stepOf: (id) => byBox.get(id).at(-1).step,
  };
}
