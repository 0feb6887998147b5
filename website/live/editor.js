// CodeMirror, set up for Python. Its colours are in ../static/cells.css.

import {
  defaultKeymap,
  history,
  historyKeymap,
  indentLess,
  indentMore,
} from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import {
  bracketMatching,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter, highlightCode } from "@lezer/highlight";
import { html } from "../../viz/widgets/web/dom.js";

export function createEditor(parent, { source, label, onEdit, onRun }) {
  // Someone who only tabs through the page passes the editor. Tab indents once it is in use.
  let inUse = false;
  const whileInUse = (command) => (view) => inUse && command(view);
  const run = () => (onRun(), true);
  const keys = [
    { key: "Shift-Enter", run },
    { key: "Mod-Enter", run },
    { key: "Tab", run: whileInUse(indentMore), shift: whileInUse(indentLess) },
  ];
  const view = new EditorView({
    parent,
    doc: source,
    extensions: [
      [pythonLanguage, syntaxHighlighting(classHighlighter), bracketMatching(), lineNumbers()],
      [indentUnit.of("    "), indentOnInput(), history()],
      keymap.of([...keys, ...defaultKeymap, ...historyKeymap]),
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: 0 }),
      EditorView.updateListener.of((update) => update.docChanged && onEdit()),
      EditorView.domEventObservers({
        keydown({ key }) {
          if (!["Tab", "Shift"].includes(key)) inUse = key !== "Escape";
        },
        pointerdown: () => (inUse = true),
        blur: () => (inUse = false),
      }),
    ],
  });
  return {
    read: () => view.state.doc.toString(),
    /** As an edit, so that it can be undone. */
    write: (insert) => view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } }),
    focus: () => view.focus(),
  };
}

/** Python code, as a list of coloured pieces. */
export function highlighted(code) {
  const pieces = [];
  const add = (text, names) =>
    pieces.push(html(["span", ...(names.match(/\S+/g) ?? [])].join("."), text));
  const tree = pythonLanguage.parser.parse(code);
  highlightCode(code, tree, classHighlighter, add, () => pieces.push("\n"));
  return pieces;
}
