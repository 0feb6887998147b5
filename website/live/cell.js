// <mg-cell>, which ../outputs.py writes: code that can be edited and run, above what it showed.
// One with `data-recorded` cannot run here, but later cells may need what it defines.

import { html } from "../../viz/widgets/web/dom.js";
import { createEditor } from "./editor.js";
import { show, verdictBox } from "./parts.js";
import { ask, canRun, howToServe, stop } from "./python.js";
import { keep, recall, watch } from "./store.js";

const KEYS = "Shift+Enter runs it. Esc, then Tab, leaves the editor.";
const NOT_KEPT = "This browser does not let the page keep your code. Copy it before you leave.";
const IN_DOUBT = "A cell above has changed since this ran. Run it again to be sure.";
const NO_PANEL = "The code has changed, and makes no such panel now. Press Run.";

export const allCells = () => [...document.querySelectorAll("mg-cell")];

export function button(name, onclick) {
  return Object.assign(html("button", name), { type: "button", onclick });
}

function linkTo(cell, words) {
  const heading = cell.closest("section").querySelector("h1, h2, h3, h4").textContent;
  const text = `${words}, under “${heading.replace(/.$/, "")}”`; // it ends with its own link's sign
  const link = Object.assign(html("a", text), { href: "#" });
  link.onclick = () => (cell.scrollIntoView(), cell.editor?.focus(), false);
  return link;
}

class Cell extends HTMLElement {
  get source() {
    return this.editor?.read() ?? this.dataset.source;
  }

  get isEdited() {
    return this.source !== this.dataset.source;
  }

  connectedCallback() {
    if ("recorded" in this.dataset || this.editor) return;
    this.outputs = this.querySelector(".outputs");
    this.recording = this.outputs.innerHTML; // which the build wrote
    this.named = JSON.parse(this.dataset.named ?? "[]");
    this.busy = 0;
    this.buttons = {
      run: button("Run", () => this.run()),
      stop: button("Stop", () => (stop(), this.buttons.run.focus())),
      reset: button("Reset", () => this.reset()),
    };
    this.buttons.run.className = "run";
    this.buttons.reset.title = "Put the first text back. Undo in the editor brings yours again.";
    this.status = Object.assign(html("span.status"), { role: "status" });
    this.outputs.ariaLive = this.dataset.check ? "polite" : null;
    const box = html("div.editor");
    this.warning = Object.assign(html("strong", NOT_KEPT), { role: "alert", hidden: true });
    this.doubt = Object.assign(html("span.doubt", IN_DOUBT), { hidden: true });
    const words = [this.warning, this.doubt, this.status, html("span.keys", KEYS)];
    const bar = html("div.bar", Object.values(this.buttons), words);
    this.firstElementChild.replaceWith(box, bar);

    const kept = recall(this.dataset.key);
    this.editor = createEditor(box, {
      source: kept?.source ?? this.dataset.source,
      label: `${this.dataset.check ? "Your answer" : "Code"}. ${KEYS}`,
      onEdit: () => this.edited(),
      onRun: () => this.run(),
    });
    if (kept) this.follow(kept);
    this.refresh();
  }

  /** Show what was kept, by an earlier visit or by another tab. */
  follow(kept) {
    const source = kept?.source ?? this.dataset.source;
    this.isFollowing = true;
    if (source !== this.source) this.editor.write(source);
    this.isFollowing = false;
    this.verdict = kept?.verdict;
    this.running = this.ranAfter = null; // what a run may still show is of another text
    this.outputs.innerHTML = this.isEdited ? "" : this.recording;
    if (this.verdict) this.outputs.replaceChildren(verdictBox(this.verdict));
    this.classList.remove("outdated");
    this.refresh();
  }

  remember(verdict) {
    this.verdict = verdict;
    const first = "linked" in this.dataset ? this.dataset.source : undefined; // no page has it
    const record = this.isEdited || verdict ? { source: this.source, verdict, first } : null;
    this.isUnsaved = !keep(this.dataset.key, record) && this.isEdited;
    this.warning.hidden = !this.isUnsaved;
    this.refresh();
  }

  edited() {
    if (this.isFollowing) return;
    this.classList.add("outdated"); // until the next run
    if (!this.busy) this.say(...(canRun ? [] : howToServe()));
    this.remember(undefined);
  }

  reset() {
    this.editor.write(this.dataset.source);
    this.follow(null);
    this.editor.focus();
  }

  refresh() {
    this.buttons.stop.disabled = !this.busy;
    this.buttons.reset.hidden = !this.isEdited;
    this.ariaBusy = Boolean(this.busy);
    this.dataset.status = this.verdict?.status ?? "";
    this.dispatchEvent(new Event("mg-change", { bubbles: true }));
  }

  say(...words) {
    this.status.replaceChildren(...words);
  }

  get upToHere() {
    return allCells().slice(0, allCells().indexOf(this) + 1);
  }

  /**
   * A hash of the cells above, on which this one's output may rest. Only an exercise counts the
   * exercises: the few other cells that use an answer say so themselves.
   */
  hashAbove(textOf = (cell) => cell.source) {
    const above = this.upToHere.slice(0, -1);
    const text = above.filter((cell) => this.dataset.check || !cell.dataset.check).map(textOf);
    return [...text.join("\0")].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) | 0, 0);
  }

  showDoubt() {
    const then =
      this.verdict?.above ?? this.ranAfter ?? this.hashAbove((cell) => cell.dataset.source);
    const hasOutput = this.dataset.check ? this.verdict : this.outputs.hasChildNodes();
    this.doubt.hidden = !hasOutput || then === this.hashAbove();
  }

  /** Pass `take` each message that is for this cell. Return whether Python got to the end. */
  async send(job, take) {
    const cells = this.upToHere;
    const progress = Object.assign(html("progress"), { ariaLabel: "Python's download" });
    let [current, failure] = [this, []];
    const hear = (message) => {
      if (message.kind === "progress") {
        progress.value = message.fraction;
        if (message.fraction >= 1) progress.removeAttribute("value"); // it now only shows life
        if (!progress.isConnected) this.say("Loading Python, once for this page. ", progress);
      } else if (message.kind === "failed") {
        const cell = cells[message.cell];
        const earlier = [linkTo(cell, "An earlier cell"), `, failed: ${message.says}`];
        if (cell.editor && !failure.length)
          failure = cell === this ? [`${NO_PANEL} ${message.says}`] : earlier;
      } else {
        if (message.kind === "running") {
          current = cells[message.cell];
          this.say(current === this ? "Running…" : "Running the cells above…");
        }
        if (current === this) take(message);
      }
    };
    this.busy++;
    this.say("Waiting for Python…");
    this.refresh();
    try {
      await ask({ cells: cells.map((cell) => cell.source), ...job }, hear);
      this.say(...failure);
      return true;
    } catch (error) {
      const where = [" It was in ", linkTo(current, "an earlier cell"), "."];
      this.say(html("strong", error.message), ...(current === this ? [] : where));
      return false;
    } finally {
      this.busy--;
      this.refresh();
    }
  }

  async run() {
    if (!canRun) return this.say(...howToServe());
    if (this.busy) return; // a second press must not queue an endless loop again
    const { source, outputs } = this;
    const named = this.isEdited ? [] : this.named; // other code may have other controls
    let verdict;
    const take = (part) => {
      if (this.running !== take) return;
      const last = outputs.lastElementChild;
      if (part.kind === "running") {
        outputs.style.minHeight = `${outputs.offsetHeight}px`; // so that the page does not jump
        outputs.replaceChildren();
        this.ranAfter = above;
        outputs.closest(".mg-curtain")?.setAttribute("open", "");
        this.classList.toggle("outdated", source !== this.source);
      } else if (part.kind === "marked") {
        if (part.check === this.dataset.check) verdict = part.verdict;
      } else if (part.kind === "clear") outputs.replaceChildren();
      else if (part.kind === "printed" && last?.matches(".printed"))
        last.firstChild.append(part.says);
      else outputs.append(show({ ...part, named }));
    };
    const above = this.hashAbove();
    this.running = take;
    const finished = await this.send({}, take);
    outputs.style.minHeight = "";
    if (!finished || this.running !== take || source !== this.source) return;
    // A line after the check's takes its place as the cell's value.
    if (verdict && !outputs.querySelector(".mg-verdict")) outputs.append(verdictBox(verdict));
    this.remember(verdict && { ...verdict, above }); // which is only for the text that ran
  }

  // What a panel in this cell asks of it (see ../static/outputs.js).

  get isLive() {
    return canRun && Boolean(this.editor);
  }

  get recordingHolds() {
    return !this.upToHere.some((cell) => cell.isEdited);
  }

  async draw(number, settings) {
    const above = this.hashAbove();
    let frame;
    await this.send({ panel: number, settings }, (part) => {
      if (part.kind === "panel") frame = { ...part, nodes: part.parts.map(show) };
    });
    if (frame) {
      this.outputs.querySelector(":scope > .notice")?.remove(); // it is no recording now
      this.ranAfter = above;
      this.showDoubt();
    }
    return frame;
  }
}

export function defineCells() {
  customElements.define("mg-cell", Cell);
  const showDoubts = () => allCells().forEach((cell) => cell.editor && cell.showDoubt());
  document.addEventListener("mg-change", showDoubts);
  showDoubts();
  watch((key) =>
    allCells()
      .find((cell) => cell.dataset.key === key)
      ?.follow(recall(key)),
  );
  addEventListener("beforeunload", (event) => {
    if (allCells().some((cell) => cell.isUnsaved)) event.preventDefault();
  });
}
