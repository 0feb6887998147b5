// Shows the parts that ../session.py sends. Typed code can make those say anything, so text stays
// text, and all markup is cleaned first.

import DOMPurify from "dompurify";
import { marked } from "marked";
import { html } from "../../viz/widgets/web/dom.js";
import { highlighted } from "./editor.js";
import { FOLDER } from "./python.js";

const PLAYERS = { "backward/player.js": "backward.js", "program/player.js": "program.js" };
// A style sheet would reach the whole page, and so would a name that the page's own elements have.
const HTML = { FORBID_TAGS: ["style", "form"], FORBID_ATTR: ["id"], RETURN_DOM_FRAGMENT: true };
const SVG = { USE_PROFILES: { svg: true, svgFilters: true }, RETURN_DOM_FRAGMENT: true };

function cleanPicture(view) {
  const picture = DOMPurify.sanitize(view.picture, SVG).firstElementChild;
  // The stepper gives its picture's style sheet to the whole page, so it must be the usual one.
  for (const style of picture.querySelectorAll("style")) style.textContent = PICTURE_STYLE;
  view.picture = new XMLSerializer().serializeToString(picture);
}

export function fileLink(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  return Object.assign(html("a", `Download ${name}`), { href, download: name });
}

export function verdictBox({ status, text }) {
  const box = html("div.mg-verdict", String(text));
  box.dataset.status = status;
  return box;
}

function content(part) {
  switch (part.kind) {
    case "html":
    case "picture":
      return DOMPurify.sanitize(part.html, HTML);
    case "markdown": {
      const made = DOMPurify.sanitize(marked.parse(part.says), HTML);
      for (const code of made.querySelectorAll("code.language-python")) {
        code.parentElement.replaceWith(html("pre.highlight", highlighted(code.textContent)));
      }
      return made;
    }
    case "verdict":
      return verdictBox(part);
    case "file":
      return fileLink(
        String(part.name),
        Uint8Array.from(atob(part.data), (c) => c.charCodeAt(0)),
      );
    case "stepper": {
      part.state.recording.views?.forEach(cleanPicture);
      const stepper = Object.assign(html("mg-stepper"), { state: part.state });
      stepper.dataset.player = new URL(`${PLAYERS[part.player]}?${BUILD}`, FOLDER);
      return stepper;
    }
    case "panel": {
      const frame = html("div.frame", part.parts.map(show));
      const panel = Object.assign(html("mg-panel", html("div.controls"), frame), { data: part });
      panel.dataset.number = part.number;
      return panel;
    }
    default:
      return html("pre", String(part.says));
  }
}

export function show(part) {
  const output = html("div.output", content(part));
  output.classList.add(part.kind);
  return output;
}
