// The playground has one cell at a time: an example, or the code of a link. Each keeps its own
// edits, so choosing another loses nothing.

import { html } from "../../viz/widgets/web/dom.js";
import { button } from "./cell.js";
import { stop } from "./python.js";
import { keysUnder, recall } from "./store.js";

const LINKED = "link-";
const LOSE_IT = "This browser could not keep your code. Leave it, and lose it?";

function codeIn(hash) {
  const text = hash.slice("#code=".length);
  // Not decodeURIComponent, which refuses the whole of a link that was cut short or has a bare %.
  return new URLSearchParams(`code=${text.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get(
    "code",
  );
}

export function startPlayground(playground) {
  const templates = [...playground.querySelectorAll("template")];
  const [select, place] = [playground.querySelector("select"), playground.querySelector(".place")];
  const told = Object.assign(html("span.notice"), { role: "status" });
  const cell = () => place.querySelector("mg-cell");
  let chosen;

  function open(name, code = recall(`playground.${name}`)?.first ?? "") {
    if (cell()?.isUnsaved && !confirm(LOSE_IT)) return (select.value = chosen);
    if (cell()?.busy) stop();
    const template = templates.find(({ dataset }) => dataset.name === name);
    const { content } = template ?? templates[0];
    const made = content.firstElementChild.cloneNode(true);
    if (!template) {
      const source = code.replace(/\r\n?/g, "\n");
      Object.assign(made.dataset, { key: `playground.${name}`, source, linked: "" });
      made.querySelector(".outputs").replaceChildren();
    }
    place.replaceChildren(made);
    const drafts = keysUnder(`playground.${LINKED}`).map((key) => key.slice("playground.".length));
    const linked = [...new Set([...drafts, ...(template ? [] : [name])])];
    const when = (each) => new Date(Number(each.slice(LINKED.length))).toLocaleString();
    select.replaceChildren(
      ...templates.map(({ dataset }) => new Option(dataset.title, dataset.name)),
      ...linked.map((each) => new Option(`From a link, ${when(each)}`, each)),
    );
    select.value = chosen = name;
    told.textContent = "";
  }

  function followAddress() {
    const { hash } = location;
    const name = hash.slice("#example=".length);
    const isKnown =
      templates.some(({ dataset }) => dataset.name === name) || recall(`playground.${name}`);
    if (hash.startsWith("#code=")) {
      open(LINKED + Date.now(), codeIn(hash));
      cell().say("This code came with the link. Read it, and then press Run.");
    } else if (hash.startsWith("#example=") && isKnown) open(name);
    else if (!cell()) open(templates[0].dataset.name);
  }

  async function copyLink() {
    // Chat and Markdown take these signs for the link's end.
    const escape = (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;
    const code = encodeURIComponent(cell().source.toWellFormed()).replace(/[!'()*]/g, escape);
    const link = new URL(`#code=${code}`, location.href).href;
    try {
      await navigator.clipboard.writeText(link);
      told.textContent = "The link is copied.";
    } catch {
      const field = Object.assign(html("input"), {
        value: link,
        readOnly: true,
        ariaLabel: "The link",
      });
      told.replaceChildren("Copy it from here: ", field);
      field.select();
    }
  }

  const noteChoice = () => history.replaceState(null, "", `#example=${select.value}`);
  select.onchange = () => (open(select.value), noteChoice());
  // Once a link's code is edited, a reload must bring the edits back.
  playground.addEventListener(
    "mg-change",
    () => location.hash.startsWith("#code=") && cell().isEdited && noteChoice(),
  );
  select.parentElement.after(button("Copy a link to this code", copyLink), told);
  addEventListener("hashchange", followAddress);
  followAddress();
}
