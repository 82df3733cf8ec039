// The Saved screen: finding reports, and exporting or writing up some of them.

import { call } from "./api.js";
import { ask, field, options } from "./dialog.js";
import { action, banner, byId, counted, dayText, fill, localDay, make } from "./dom.js";
import { downloading, exportFile } from "./files.js";
import { tab } from "./kept.js";
import { openReport } from "./report_screen.js";

const TYPING_MILLISECONDS = 250;
const NO_FILTER = { search: "", since: "", until: "", place: "", template: "", flagged: false, alerts: false };

let filter = { ...NO_FILTER, ...tab.recall("filter") };
const ticked = new Set(tab.recall("ticked"));
let listed = null; // { reports, next, count }, where a count of null means very many
let failed = null;
let latest = 0; // only the last request's answer is shown
let typing;

const isFiltered = () => Object.values(filter).some(Boolean);

/** At least `wanted` of them, so that the list is as long as it was. With `more`, those after the ones shown. */
async function load({ wanted = 1, more = false } = {}) {
  const [request, asked] = [++latest, filter];
  byId("list").ariaBusy = "true";
  let found = more && listed.filter === asked ? listed : { reports: [] };
  try {
    do {
      const page = await call("page/list", { ...asked, before: found.next });
      const known = new Set(found.reports.map(({ key }) => key));
      found = { ...page, ...found, reports: [...found.reports, ...page.reports.filter(({ key }) => !known.has(key))] };
      found.next = page.next;
    } while (request === latest && found.next && found.reports.length < wanted);
    if (request === latest) [listed, failed] = [{ ...found, filter: asked }, null];
  } catch (error) {
    if (request === latest) [listed, failed] = [listed?.filter === asked ? listed : null, error];
  }
  if (request !== latest) return;
  byId("list").ariaBusy = "false";
  drawList();
}

export function refreshSaved() {
  if (!listed && !failed) drawList();
  return load({ wanted: listed?.filter === filter ? listed.reports.length : 1 });
}

export const hasFailed = () => Boolean(failed);

function narrow(changed, delay = 0) {
  filter = { ...filter, ...changed };
  tab.keep("filter", filter);
  latest++;
  byId("list").ariaBusy = "true";
  clearTimeout(typing);
  typing = setTimeout(load, delay);
  if (byId("search").value !== filter.search) byId("search").value = filter.search;
  drawChips();
  scrollTo(0, 0);
}

function periodText({ since, until }) {
  const short = (day) => dayText(day, { day: "numeric", month: "short" });
  if (since && until) return since === until ? short(since) : `${short(since)} to ${short(until)}`;
  return since ? `From ${short(since)}` : until && `Up to ${short(until)}`;
}

function drawChips() {
  const chip = (label, isOn, changed) =>
    make("button.chip", { ariaPressed: String(isOn), dir: "auto", onclick: () => narrow(changed) }, label);
  const period = periodText(filter);
  const lastDays = (label, days) => chip(label, false, { since: localDay(days - 1), until: localDay() });
  fill(
    "chips",
    period ? chip(`${period} ✕`, true, { since: "", until: "" }) : [lastDays("Today", 1), lastDays("7 days", 7)],
    ["place", "template"].map((name) => filter[name] && chip(`${filter[name]} ✕`, true, { [name]: "" })),
    chip("Flags", filter.flagged, { flagged: !filter.flagged }),
    chip("Alerts", filter.alerts, { alerts: !filter.alerts }),
  );
}

async function askFilter() {
  const { places, templates } = await call("page/choices");
  const select = (name, any, pairs) =>
    Object.assign(make("select", { id: `filter-${name}` }, options([["", any], ...pairs])), { value: filter[name] });
  const day = (name) => make("input", { id: `filter-${name}`, type: "date", max: "9999-12-31", value: filter[name] });
  const inputs = {
    since: day("since"),
    until: day("until"),
    place: select("place", "Anywhere", places.map((name) => [name, name])),
    template: select("template", "Any", Object.entries(templates)),
  };
  const run = () => {
    const chosen = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));
    if (chosen.until && chosen.since > chosen.until) throw new Error("The first day is after the last.");
    return chosen;
  };
  const days = make("div.two", {}, field("From", inputs.since), field("To", inputs.until));
  const body = [days, field("Place", inputs.place), field("Template", inputs.template)];
  const chosen = await ask("Filter", body, [{ label: "Show", tone: "primary", run }]);
  if (chosen) narrow(chosen);
}

function tick(keys, isOn) {
  for (const key of keys) isOn ? ticked.add(key) : ticked.delete(key);
  tab.keep("ticked", [...ticked]);
  drawChosen();
}

function drawChosen() {
  for (const box of byId("list").querySelectorAll("input")) box.checked = ticked.has(box.value);
  const count = ticked.size || listed?.count;
  const these = count === null ? " all" : count ? ` ${count}` : "";
  byId("export-saved").textContent = `Export${these}`;
  byId("write-up").textContent = `Write up${these}`;
  byId("export-saved").disabled = byId("write-up").disabled = !these;
  const found = listed?.reports.length > 0 && (listed.count === null ? "100 or more reports" : counted(listed.count, "report"));
  const untick = make("button.link", { onclick: () => tick([...ticked], false) }, `Untick ${ticked.size}`);
  fill("found", make("span", { role: "status" }, found), ticked.size > 0 && untick);
}

const open = action((key) => openReport({ key }));

function entry({ key, heading, present, excerpt, alert_count: alerts, flag_count: flags }) {
  const onchange = ({ target }) => tick([key], target.checked);
  const box = make("input", { type: "checkbox", value: key, ariaLabel: `Tick ${heading}`, onchange });
  const marks = [
    alerts > 0 && make("span.tag.alert", {}, counted(alerts, "alert")),
    flags > 0 && make("span.tag.flag", {}, counted(flags, "flag")),
  ];
  const row = make(
    "button.row",
    { onclick: () => open(key) },
    make("span.pair", {}, make("b", { dir: "auto" }, heading), make("span.tags", {}, marks)),
    present.length > 0 && make("span.present", { dir: "auto" }, present.join(", ")),
    make("span.words.excerpt", { dir: "auto" }, excerpt),
  );
  return make("div.entry", {}, make("label.tick", {}, box), row);
}

function dayElement(day) {
  const isOnly = filter.since === day && filter.until === day;
  const only = make("button.link", { onclick: () => narrow({ since: day, until: day }) }, "Only this day");
  return [
    make("div.day", {}, make("h2", {}, dayText(day)), !isOnly && only),
    make("div.card", {}, listed.reports.filter((report) => report.day === day).map(entry)),
  ];
}

function drawList() {
  const days = new Set(listed?.reports.map(({ day }) => day));
  const showAll = make("button", { onclick: () => narrow(NO_FILTER) }, "Show all");
  const nothing = isFiltered() ? [make("p", {}, "No report matches."), showAll] : "No report has been saved yet.";
  fill(
    "list",
    !listed && !failed && make("p.nothing", {}, "Loading…"),
    listed && !days.size && make("div.nothing", {}, nothing),
    [...days].map(dayElement),
    failed && banner("alert", failed.message, "Try again", refreshSaved),
    listed?.next && make("button.more", { onclick: () => load({ more: true }) }, "Show more"),
  );
  byId("backup").hidden = !days.size;
  drawChosen();
}

/** The ticked reports, or else all that match: { request, count }. */
export async function chosenReports() {
  if (ticked.size) return { request: { keys: [...ticked] }, count: ticked.size };
  const request = filter;
  return { request, ...(await call("page/count", request)) };
}

byId("search").value = filter.search;
byId("search").oninput = ({ target }) => narrow({ search: target.value }, TYPING_MILLISECONDS);
byId("search").addEventListener("keydown", ({ key, target }) => key === "Enter" && target.blur()); // to put the keyboard away
byId("filter").onclick = action(askFilter);
byId("export-saved").onclick = action(async () => {
  const { request, count } = await chosenReports();
  const name = ["reports", ...new Set([request.since, request.until].filter(Boolean))].join("-");
  await exportFile(`Export ${counted(count, "report")}`, "page/export-saved", request, name);
});
byId("backup").onclick = action(() => {
  const about = make("p", {}, "One file with every saved report. To take it back, give it to “edgespec records merge”.");
  const choice = downloading("Download", "page/backup", null, `reports-${localDay()}.sqlite`);
  return ask("Backup", about, [{ ...choice, tone: "primary" }]);
});
drawChips();
