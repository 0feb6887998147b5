// Folding. A view is one picture: the whole graph, or the inside of a folded box (see views.py).
// Steps keep the engine's numbers. A view only decides which of them the reader stops at.

/** The steps below 0 are those of the forward pass, if the recording has it. */
export function stepAt({ steps, forward_steps: before = [] }, index) {
  return index < 0 ? before.at(index) : steps[index];
}

/** The turns and blocks that a step or a folded box is in, the outermost first. */
export function pathOf({ paths }, { path }) {
  const titles = [];
  for (let at = paths[path]; at; at = paths[at.parent]) titles.unshift(at.title);
  return titles;
}

export function createView(recording, number) {
  const { views } = recording;
  const boxAt = (index) => index !== 0 && stepAt(recording, index)?.boxes[0]; // the seed runs none
  const view = views[number];
  const owners = new Map();
  for (const [id, { members }] of Object.entries(view.folds)) {
    for (const member of members) owners.set(member, id);
  }
  const own = number > 0 && new Set(views[view.parent].folds[view.box].members);

  /** The box that stands for this one here. */
  const ownerOf = (id) => owners.get(id) ?? id;
  const holds = (index) => !own || own.has(boxAt(index));
  /** The id of the folded box that hides this step, if one does. */
  const foldAt = (index) => holds(index) && owners.get(boxAt(index));

  /** The first and last of the steps in a row that one folded box hides. */
  function stretch(index) {
    const id = foldAt(index);
    function end(way) {
      let found = index;
      for (let at = index; foldAt(at) === id || stepAt(recording, at)?.unfocused; at += way) {
        if (foldAt(at) === id) found = at;
      }
      return found;
    }
    return id ? { first: end(-1), last: end(1) } : { first: index, last: index };
  }

  return { ...view, number, ownerOf, holds, foldAt, stretch };
}
