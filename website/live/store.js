// What a reader has typed is in localStorage, under "minigrad.cell." and the cell's key, as
//
//     {"version": 1, "source": "...", "verdict": {"status": "right", "text": "...", "above": 123}}
//
// `verdict` is left out until that source has been marked, and `above` is a hash of the cells that
// stood above it then. Code that came with a link also has its `first` text.
//
// A key is a lesson's number and an
// exercise's check ("05.check_unbroadcast") or a digest of any other cell's first text, or
// "playground." and an example's name. Later releases must go on reading all of this.

const PREFIX = "minigrad.cell.";

export function recall(key) {
  try {
    const kept = JSON.parse(localStorage.getItem(PREFIX + key));
    return typeof kept.source === "string" ? kept : null;
  } catch {
    return null;
  }
}

/** Return whether that worked: storage may be switched off, or full. */
function write(name, text) {
  try {
    if (text) localStorage.setItem(name, text);
    else localStorage.removeItem(name);
    return true;
  } catch {
    return false;
  }
}

/** Null forgets the cell. */
export function keep(key, record) {
  return write(PREFIX + key, record && JSON.stringify({ version: 1, ...record }));
}

/** For the menu of every page (see ../static/progress.js). It is counted again at each visit. */
export function noteProgress(lesson, right, all) {
  write(`minigrad.progress.${lesson}`, right && (right === all ? "✓" : `${right}/${all}`));
  dispatchEvent(new Event("mg-progress"));
}

export function keysUnder(start) {
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX + start));
    return names
      .map((name) => name.slice(PREFIX.length))
      .filter(recall)
      .sort();
  } catch {
    return [];
  }
}

/** Call `changed(key)` when another tab changes a cell. */
export function watch(changed) {
  addEventListener(
    "storage",
    ({ key }) => key?.startsWith(PREFIX) && changed(key.slice(PREFIX.length)),
  );
}
