// Drawing a report, finished or on its way.

import { counted, make } from "./dom.js";

const remark = (tone, mark, text) => make(`span.remark.${tone}`, {}, mark && make("b", {}, `${mark}: `), text);
const paragraph = (text) => make("p.card.text", { dir: "auto" }, text);

function rowElement(row, onclick) {
  const value = make(row.is_empty ? "span.value.empty" : "span.value", { dir: "auto" }, row.value);
  const quotes = row.words.map((words) => make("q", { dir: "auto" }, words));
  const element = make(
    row.flags.length ? "button.row.flagged" : "button.row",
    { onclick, disabled: !onclick },
    make("span.pair", {}, make("span.label", {}, row.label), row.value === null ? make("span.pending") : value),
    quotes.length > 0 && make("span.words", {}, quotes),
    row.correction && remark("corrected", "", row.correction),
    row.alert && remark("alert", "Alert", row.alert),
    row.flags.map((reason) => remark("flag", "Check", reason)),
  );
  element.dataset.path = row.path;
  return element;
}

function speedElement({ seconds, tokens_per_second: rate, drafted, accepted, power_mode: mode }) {
  const figures = [
    [`${seconds.toFixed(1)} s`, "in all"],
    rate && [rate.toFixed(0), "tokens/s"],
    drafted && [`${Math.round((100 * accepted) / drafted)}%`, "drafts accepted"],
    mode && [mode, "power mode"],
  ];
  const cell = ([figure, name]) => make("div", {}, make("b", {}, figure), make("span", {}, name));
  return make("div.speed", {}, figures.filter(Boolean).map(cell));
}

function titleElement(view) {
  const above = view.heading && make("p.quiet", {}, view.title);
  return make("div.title", {}, above, make("h1", { dir: "auto" }, view.heading || view.title));
}

/** `actions` has edit(row), add(adding) and dismiss(flag). */
export function finishedReport({ view }, actions) {
  const looseFlag = (flag) =>
    make(
      "div.banner.split",
      {},
      make("span", {}, make("b", {}, `${flag.place}: `), flag.reason),
      make("button", { onclick: () => actions.dismiss(flag) }, "Checked"),
    );
  const group = ({ title, part, rows, adding }) => [
    make("h2", {}, title),
    make(
      "div.card",
      {},
      rows.map((row) => rowElement(row, () => actions.edit({ ...row, part }))),
      adding && make("button.row.add", { onclick: () => actions.add({ ...adding, part }) }, `+ ${adding.label}`),
    ),
  ];
  const marked = view.flag_count - view.flags.length;
  return make(
    "div",
    {},
    titleElement(view),
    view.speed && speedElement(view.speed),
    view.alerts.map((alert) => make("p.banner.alert", {}, alert)),
    marked > 0 && make("p.banner", {}, `${counted(marked, "flag")} below. Tap to fix or confirm.`),
    view.flags.map(looseFlag),
    view.groups.map(group),
    view.sections.map(({ title, text }) => [make("h2", {}, title), paragraph(text)]),
    make("h2", {}, "Source note"),
    paragraph(view.note),
  );
}

/** `draft` is the element that the prose is streamed into, once that has begun. */
export function unfinishedReport(view, draft) {
  if (!view) return make("p.working", { role: "status" }, "Waiting for the model…");
  const group = ({ title, rows }) =>
    rows.length > 0 && [make("h2", {}, title), make("div.card", {}, rows.map((row) => rowElement(row, null)))];
  return make(
    "div",
    {},
    titleElement(view),
    make("p.working", { role: "status" }, draft ? "Drafting the text…" : "Reading the note…"),
    draft && [make("h2", {}, "Draft, not yet checked"), draft],
    view.groups.map(group),
  );
}
