// The live parts of a page: its theme and its maths.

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
