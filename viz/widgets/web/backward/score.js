// Predict mode's results, which the browser keeps so that a reload does not lose them.
//
// They are in localStorage, under "minigrad.score." and the recording's fingerprint, as
// {"version": 1, "results": {"node 1": "right", "gradient 1": "wrong", "node 2": "skipped"}}.

const SCORE_VERSION = 1;

/** A hash of the answers alone, so that another machine or release finds the same score. */
function fingerprintOf({ steps, names, values }) {
  const answers = steps.map(({ boxes, sent = [] }) => [
    boxes.map((box) => names[box]),
    sent.map((each) => [names[each.box], values[each.gradient].text]),
  ]);
  const text = JSON.stringify(answers);
  let [low, high] = [0x811c9dc5, text.length];
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ (high >>> 15) ^ low, 0x5bd1e995);
  }
  return [low, high].map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}

/** A browser may refuse its storage, as in a sandboxed frame. The score then lasts until a reload. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** Results are kept by question, so that going back cannot score one twice. */
export function createScore(recording) {
  const key = `minigrad.score.${fingerprintOf(recording)}`;
  function stored() {
    const score = withStorage((storage) => JSON.parse(storage.getItem(key)));
    return score?.version === SCORE_VERSION ? { ...score.results } : {};
  }
  let results = stored();
  return {
    has: (question) => question in results,
    count: (result) => Object.values(results).filter((each) => each === result).length,
    isEmpty: () => Object.keys(results).length === 0,
    note(question, result) {
      results[question] = result;
      const all = { ...stored(), [question]: result }; // another tab may have answered others
      const text = JSON.stringify({ version: SCORE_VERSION, results: all });
      withStorage((storage) => storage.setItem(key, text));
    },
    clear() {
      results = {};
      withStorage((storage) => storage.removeItem(key));
    },
  };
}
