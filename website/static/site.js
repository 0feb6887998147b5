// The live parts of a page: its maths, theme, search, install commands, and blocks that scroll.

window.MathJax = {
  config: ["TeX-AMS-MML_HTMLorMML-full.js"], // this and the font are what Jupyter's package has
  "HTML-CSS": { availableFonts: [], preferredFont: null, webFont: "STIX-Web", imageFont: null },
  "fast-preview": { disabled: true },
  tex2jax: { ignoreClass: "page", processClass: "math" },
  showMathMenu: false,
  messageStyle: "none",
};

(() => {
  // Steppers turn dark inside .mg-dark, and pictures by the colour scheme that site.css gives it.
  const system = matchMedia("(prefers-color-scheme: dark)");
  function followTheme() {
    const { theme } = document.body.dataset;
    const isDark = theme === "dark" || (theme !== "light" && system.matches);
    document.documentElement.classList.toggle("mg-dark", isDark);
  }
  system.addEventListener("change", followTheme);
  new MutationObserver(followTheme).observe(document.body, { attributeFilter: ["data-theme"] });
  followTheme();
})();

// Sphinx's search loads after this script, and starts after this listener.
document.addEventListener("DOMContentLoaded", () => {
  if (!window.Scorer) return;
  // An excerpt needs its page to be fetched, which a page that is opened as a file may not do.
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
  // Sphinx gives a whole name 16 and a title 15. The manual's text comes next, before parts of names.
  Scorer.score = ([page, , , , score, , kind]) => {
    if (/^docs\/[^/]+$/.test(page) && score >= Scorer.term) return score + 9;
    if (page.startsWith("docs/reference/")) return Math.min(score, 13); // the fine print follows it
    // The API's headings are listed as names already.
    return page.startsWith("reference/") && kind !== "object" ? Math.min(score, 4) : score;
  };
});

// The commands name the wheel's file. Give them its address, wherever the site turns out to be.
(() => {
  const wheel = document.querySelector("a#wheel");
  if (!wheel) return;
  const { protocol, host, hostname, pathname } = wheel;
  // What is left means nothing to a shell between double quotes, nor to pip or IPython.
  const escape = (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;
  const path = pathname.replace(/[^\w/.:%-]/g, escape);
  const address = `${protocol}//${host.replace(/[^\w.:[\]-]/g, escape)}${path}`;
  const isPrivate = /^[^.]*$|\.local(host)?$|^(0|10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.[\d.]+$/;
  for (const block of document.querySelectorAll(".install")) {
    if (block.matches(".remote") && isPrivate.test(hostname)) continue;
    block.querySelector(".by-hand").remove();
    for (const pre of block.querySelectorAll("pre")) {
      pre.textContent = pre.textContent.replace(/"[^"]*\.whl"/, `"${address}"`);
    }
  }
})();

// Blocks get a copy button, and fit or say that they scroll: also those that a script adds later.
(() => {
  const article = document.querySelector("article");
  const SCROLLERS = ":is(.output, .output div, pre, table, .table-wrapper, div.math, .cm-scroller)";

  function addCopyButton(block) {
    const button = Object.assign(document.createElement("button"), { className: "copy" });
    button.ariaLive = "polite";
    button.textContent = "Copy";
    button.onclick = async () => {
      const pre = block.querySelector("pre");
      try {
        await navigator.clipboard.writeText(pre.textContent.trimEnd());
        button.textContent = "Copied";
      } catch {
        getSelection().selectAllChildren(pre); // plain http has no `navigator.clipboard`
        button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
      }
      setTimeout(() => (button.textContent = "Copy"), 2000);
    };
    block.append(button);
  }

  /** Text wraps unless it has columns, and a picture shrinks as far as it can be read. */
  function fit() {
    for (const pre of article.querySelectorAll(".output:not(.markdown, .html) > pre")) {
      pre.classList.toggle("wraps", !/\S {2,}\S|^ +\[/m.test(pre.textContent));
    }
    for (const image of article.querySelectorAll(".output.picture img[width]")) {
      const scale = image.closest(".output").clientWidth / image.getAttribute("width");
      image.style.setProperty("--fit", scale < 0.58 ? 0.75 : Math.min(scale, 0.75));
    }
  }

  const scrolls = (box) =>
    box.scrollWidth > box.clientWidth + 1 && /auto|scroll/.test(getComputedStyle(box).overflowX);

  function mark(box, isWide) {
    if (!isWide && !box.dataset.scrolls) return;
    const atEnd = box.scrollLeft + box.clientWidth >= box.scrollWidth - 2;
    if (isWide) box.dataset.scrolls = atEnd ? "left" : "right";
    else delete box.dataset.scrolls;
    if (box.matches(".cm-scroller")) return; // an editor follows its cursor
    if (isWide) box.tabIndex = 0; // so that the arrow keys can scroll it
    else box.removeAttribute("tabindex");
  }

  function update() {
    for (const block of article.querySelectorAll("div.highlight:not(mg-cell *, :has(.copy))")) {
      addCopyButton(block);
    }
    fit();
    const boxes = [...article.querySelectorAll(`${SCROLLERS}:not(.mg-stepper *, .cm-scroller *)`)];
    boxes.map(scrolls).forEach((isWide, n) => mark(boxes[n], isWide)); // read all, then write
  }

  let frame;
  function soon() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(update);
  }
  new MutationObserver(soon).observe(article, { childList: true, characterData: true, subtree: true });
  new ResizeObserver(soon).observe(article);
  for (const type of ["load", "toggle"]) article.addEventListener(type, soon, true);
  const follow = ({ target }) => target.dataset.scrolls && mark(target, true);
  article.addEventListener("scroll", follow, true);
})();
