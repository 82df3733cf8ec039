// The form that corrects a value, beside the note with that value's words marked.

import { ask } from "./dialog.js";
import { make } from "./dom.js";

function markedNote(note, quotes) {
  const escaped = quotes.filter(Boolean).map((words) => words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  // Whole words only, or the "7" of a block would be marked in "17".
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join("|") || "(?!)"})(?![\\p{L}\\p{N}])`, "u");
  const parts = note.split(pattern).map((part, at) => (at % 2 ? make("mark", {}, part) : part));
  return make("p.text", { dir: "auto" }, parts);
}

function control({ name, kind, value, options }) {
  const id = `input-${name}`;
  const choices = (values) => values.map((choice) => make("option", { value: choice }, choice || "not recorded"));
  if (kind === "choice") {
    const all = options.includes(value) ? options : [...options, value];
    return [Object.assign(make("select", { id }, choices(all)), { value })];
  }
  if (kind === "text") return [make("textarea", { id, value, rows: 3, dir: "auto" })];
  const input = make("input", { id, value, type: kind === "date" ? "date" : "text", autocomplete: "off" });
  if (kind === "number") input.inputMode = "decimal";
  if (!options.length) return [input];
  input.setAttribute("list", `${id}-options`);
  return [input, make("datalist", { id: `${id}-options` }, choices(options))];
}

/** `change(action, values)` makes the correction, or throws to say what is wrong with it. */
export function edit({ label, inputs, words = [], flags = [] }, note, change, { removable = false } = {}) {
  const controls = Object.fromEntries(inputs.map((input) => [input.name, control(input)]));
  const lines = Object.fromEntries(
    inputs.map(({ name, label }) => [
      name,
      make("div", {}, make("label", { htmlFor: `input-${name}` }, label), controls[name]),
    ]),
  );
  const [status] = controls.status ?? [];
  if (status) {
    const amounts = [lines.count, lines.unit, lines.low, lines.bound, lines.out_of];
    status.onchange = () => {
      for (const line of amounts.filter(Boolean)) line.hidden = status.value !== "present";
    };
    status.onchange();
  }
  const values = () => Object.fromEntries(inputs.map(({ name }) => [name, controls[name][0].value]));
  const choices = [{ label: flags.length ? "Confirm" : "Apply", tone: "primary", run: () => change("set", values()) }];
  if (removable) choices.push({ label: "Remove", tone: "danger", run: () => change("remove", {}) });
  const source = markedNote(note, words);
  const done = ask(label, [flags.map((reason) => make("p.banner", {}, reason)), source, Object.values(lines)], choices);
  source.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  return done;
}
