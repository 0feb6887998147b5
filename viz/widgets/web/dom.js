// Making elements. Children that are strings become text nodes, so a user's text stays text.

const SVG = "http://www.w3.org/2000/svg";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** `html("p.mg-note", "text", child)`. Children that are false, null or empty are left out. */
export function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = classes.length ? { class: classes.join(" ") } : {};
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS(SVG, tag), attributes, children);
}

export function button(label, face, action) {
  const element = html("button", face);
  fill(element, { type: "button", "aria-label": label, title: label }, []);
  element.addEventListener("click", action);
  return element;
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
