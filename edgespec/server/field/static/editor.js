// The form that corrects a value, beside the note with that value's words marked.

import { ask, field, options } from "./dialog.js";
import { literally, make } from "./dom.js";

const AMOUNTS = ["count", "unit", "low", "bound", "out_of"];

function markedNote(note, quotes) {
  const escaped = quotes.filter(Boolean).map(literally);
  // Whole words only, or the "7" of a block would be marked in "17".
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join("|") || "(?!)"})(?![\\p{L}\\p{N}])`, "u");
  const parts = note.split(pattern).map((part, at) => (at % 2 ? make("mark", {}, part) : part));
  return make("p.text.source", { dir: "auto" }, parts);
}

function control({ name, kind, options: known }, value) {
  const id = `input-${name}`;
  const choices = (values) => options(values.map((choice) => [choice, choice || "not recorded"]));
  if (kind === "choice") {
    return [Object.assign(make("select", { id }, choices(known.includes(value) ? known : [...known, value])), { value })];
  }
  if (kind === "text") return [make("textarea", { id, value, rows: 3, dir: "auto" })];
  const input = make("input", { id, value, type: kind === "date" ? "date" : "text", autocomplete: "off", dir: "auto" });
  if (kind === "number") input.inputMode = "decimal";
  if (!known.length) return [input];
  input.setAttribute("list", `${id}-options`);
  return [input, make("datalist", { id: `${id}-options` }, choices(known))];
}

/**
 * `typed` is what the form starts with, if not the row's own values. `onTyping` is given them as they change.
 * `change(action, values, signal)` makes the correction, or throws to say what is wrong with it.
 */
export function edit({ label, inputs, words = [], flags = [] }, note, { typed, onTyping, change, removable }) {
  const controls = {};
  const lines = make("div.fields");
  for (const input of inputs) {
    const [element, list] = control(input, typed?.[input.name] ?? input.value);
    controls[input.name] = element;
    lines.append(field(input.label, element), ...(list ? [list] : []));
  }
  const isHidden = (name) => AMOUNTS.includes(name) && controls.status?.value !== "present";
  const values = () => Object.fromEntries(inputs.map(({ name }) => [name, isHidden(name) ? "" : controls[name].value]));
  const hideAmounts = () => inputs.forEach(({ name }) => (controls[name].parentNode.hidden = isHidden(name)));
  lines.oninput = lines.onchange = () => {
    hideAmounts();
    onTyping(values());
  };
  hideAmounts();
  const choice = (label, tone, action) => ({ label, tone, doing: "Checking…", run: (signal) => change(action, values(), signal) });
  const choices = [choice(flags.length ? "Confirm" : "Apply", "primary", "set")];
  if (removable) choices.push(choice("Remove", "danger", "remove"));
  const source = markedNote(note, words);
  const done = ask(label, [flags.map((reason) => make("p.banner", {}, reason)), source, lines], choices);
  source.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  return done;
}
