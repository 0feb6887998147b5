// Beside each lesson in the menu: how many of its exercises are right. live/lesson.js counts them.

(() => {
  function showProgress() {
    for (const link of document.querySelectorAll(".sidebar-tree a")) {
      const number = /\/notebooks\/(\d\d)_/.exec(link.pathname)?.[1];
      const mark = number && localStorage.getItem(`minigrad.progress.${number}`);
      if (mark) link.dataset.mark = mark;
      else delete link.dataset.mark;
    }
  }
  try {
    showProgress();
    for (const event of ["storage", "mg-progress"]) addEventListener(event, showProgress);
  } catch {
    // Storage is switched off. A cell says so when it is edited.
  }
})();
