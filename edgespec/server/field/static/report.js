// Drawing a report, finished or on its way.

import { banner, counted, make } from "./dom.js";

const remark = (tone, mark, text) => make(`span.remark.${tone}`, {}, mark && make("b", {}, `${mark}: `), text);
const paragraph = (text) => make("p.card.text", { dir: "auto" }, text);

function rowElement(row, onclick) {
  const value = make(row.is_empty ? "span.value.empty" : "span.value", { dir: "auto" }, row.value);
  const pair = make("span.pair", {}, make("span.label", {}, row.label), row.value === null ? make("span.pending") : value);
  const quotes = row.is_quote ? [] : row.words.map((words) => make("q", { dir: "auto" }, words));
  const element = make(
    "button.row",
    { onclick, disabled: !onclick },
    row.is_quote ? make("span", { dir: "auto" }, row.value) : pair,
    quotes.length > 0 && make("span.words", {}, quotes),
    row.correction && remark("corrected", "", row.correction),
    row.alert && remark("alert", "Alert", row.alert),
    row.flags.map((reason) => remark("flag", "Check", reason)),
  );
  element.classList.toggle("flagged", row.flags.length > 0);
  element.classList.toggle("removed", Boolean(row.is_removed));
  element.dataset.path = row.path;
  return element;
}

/** A correction that waits for the server, or that it has refused. */
function changeElement({ action, values, refused }, onEdit, onUndo) {
  const typed = { remove: "removed", dismiss: "checked" }[action] ?? Object.values(values).filter(Boolean).join(", ");
  const state = refused ? remark("alert", "Refused", refused) : remark("flag", "", "Waiting for the server");
  const shown = make("span", { dir: "auto" }, "→ ", make("b", {}, typed || "not recorded"));
  const row = make("button.row", { onclick: onEdit, disabled: !onEdit }, shown, state);
  return make("div.change", {}, row, make("button.link", { onclick: onUndo }, "Undo"));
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

/** `actions` has edit(place, change), dismiss(flag) and undo(change), where a change goes by its index. */
export function finishedReport({ view, changes }, actions) {
  const waiting = (isWanted) => [...changes.keys()].filter((at) => isWanted(changes[at]));
  const at = (place) => waiting((one) => one.action !== "dismiss" && one.part === place.part && one.path === place.path);
  const change = (index, onEdit) => changeElement(changes[index], onEdit, () => actions.undo(index));
  const changesOf = (place) => at(place).map((index) => change(index, () => actions.edit(place, index)));
  const looseFlag = (flag) => {
    const [index] = waiting((one) => one.part === flag.part && one.path === flag.field && one.reason === flag.reason);
    const text = [make("b", {}, `${flag.place}: `), flag.reason];
    if (index === undefined) return banner("flag", text, "Checked", () => actions.dismiss(flag));
    return [banner("flag", text), change(index, null)];
  };
  const row = (place) => [rowElement(place, () => actions.edit(place, at(place)[0])), changesOf(place)];
  const add = (place) => [
    changesOf(place),
    make("button.row.add", { onclick: () => actions.edit(place) }, `+ ${place.label}`),
  ];
  const group = ({ title, part = 0, rows, adding }) => [
    make("h2", {}, title),
    make("div.card", {}, rows.map((one) => row({ ...one, part })), adding && add({ ...adding, part })),
  ];
  const marked = view.flag_count - view.flags.length;
  const toFlag = () => document.querySelector("#report .flagged")?.scrollIntoView({ block: "center" });
  return [
    titleElement(view),
    view.alerts.map((alert) => make("p.banner.alert", {}, alert)),
    marked > 0 && banner("flag", `${counted(marked, "flag")} to fix or confirm`, "Show", toFlag),
    view.flags.map((flag) => looseFlag({ part: 0, ...flag })),
    view.groups.map(group),
    view.sections.map(({ title, text }) => [make("h2", {}, title), paragraph(text)]),
    make("h2", {}, "Source note"),
    paragraph(view.note),
    view.speed && speedElement(view.speed),
  ];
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
