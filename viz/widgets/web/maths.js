// Maths, which browsers typeset themselves. A tree is `[tag, ...children]` (see model/maths.py).

const MATHML = "http://www.w3.org/1998/Math/MathML";

/** Text becomes a text node, so a user's name stays text. */
function mathNode([tag, ...children]) {
  const element = document.createElementNS(MATHML, tag);
  for (const child of children) {
    if (typeof child === "string") element.append(child);
    else if (Array.isArray(child)) element.append(mathNode(child));
    else element.setAttribute("class", child.class); // the one attribute that a tree may set
  }
  return element;
}

export function mathElement(tree) {
  const element = mathNode(["math", tree]);
  element.setAttribute("displaystyle", "true");
  return element;
}
