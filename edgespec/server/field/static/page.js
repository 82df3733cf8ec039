// The three screens, and the one report that is open.

import { call, fetchFile, stream } from "./api.js";
import { ask, askFormat } from "./dialog.js";
import { byId, download, localDay, make } from "./dom.js";
import { edit } from "./editor.js";
import { keep, recall } from "./kept.js";
import { finishedReport, unfinishedReport } from "./report.js";
import { savedList } from "./saved.js";

const STATUS_SECONDS = 15;
const [templateInput, noteInput] = [byId("template"), byId("note")];

let templates = [];
let mostCharacters = Infinity;
let opened = null; // { content, view, template, was_saved, unsaved }
let writing = null; // the AbortController of the report on its way

function say(error = null) {
  byId("messages").replaceChildren(...(error ? [make("p.banner.alert", {}, error.message)] : []));
  if (error) scrollTo(0, 0);
}

/** A handler whose failure is shown, and which a second tap doesn't start again. */
function action(run) {
  let running = false;
  return async (...parameters) => {
    if (running) return;
    running = true;
    try {
      say();
      await run(...parameters);
    } catch (error) {
      say(error);
    } finally {
      running = false;
    }
  };
}

function show(screen) {
  for (const name of ["note", "report", "saved"]) {
    byId(`screen-${name}`).hidden = name !== screen;
    byId(`tab-${name}`).ariaCurrent = name === screen ? "page" : null;
  }
  scrollTo(0, 0);
}

function drawNote() {
  const length = [...noteInput.value].length;
  const subject = templates.find(({ id }) => id === templateInput.value)?.subject;
  byId("hint").textContent = subject ? `About ${subject}. Shorthand and dictation are fine.` : "";
  byId("length").textContent = length > 0.75 * mostCharacters ? `${length} of ${mostCharacters}` : "";
  byId("length").classList.toggle("over", length > mostCharacters);
  byId("write").disabled = Boolean(writing) || !noteInput.value.trim();
}

function noteChanged() {
  keep("note", noteInput.value);
  keep("template", templateInput.value);
  drawNote();
}

function drawReport() {
  byId("tab-report").disabled = !(opened || writing);
  byId("writing-actions").hidden = !writing;
  byId("report-actions").hidden = Boolean(writing);
  drawNote();
  if (writing || !opened) return;
  byId("report").replaceChildren(finishedReport(opened, reportActions));
  byId("delete").hidden = !opened.was_saved;
  Object.assign(byId("save"), { textContent: opened.unsaved ? "Save" : "Saved", disabled: !opened.unsaved });
}

function hold(report) {
  opened = report;
  keep("report", report?.unsaved && report);
  drawReport();
}

async function mayLeaveReport() {
  if (!opened?.unsaved) return true;
  const choices = [
    { label: "Save it", tone: "primary", value: "save" },
    { label: "Discard", tone: "danger", value: "discard" },
  ];
  const name = make("p.quiet", {}, opened.view.heading || opened.view.title);
  const choice = await ask("The open report isn't saved", name, choices);
  if (choice === "save") await save();
  return choice === "discard" || !opened.unsaved;
}

async function write() {
  if (!templates.length) await connect();
  const request = { note: noteInput.value, template: templateInput.value, today: localDay() };
  if (!(await mayLeaveReport())) return;
  noteInput.value = request.note; // a save may have cleared it
  noteChanged();
  const { signal } = (writing = new AbortController());
  let view, draft, finished;
  const redraw = () => byId("report").replaceChildren(unfinishedReport(view, draft));
  drawReport();
  redraw();
  show("report");
  try {
    await stream("page/write", request, signal, (event) => {
      if (event.event === "piece") return draft.append(make(`span.${event.origin}`, {}, event.text));
      if (event.event === "report") return (finished = event);
      if (event.event === "draft") draft = make("p.card.text.draft", { dir: "auto" });
      if (event.event === "values") view = event.view;
      redraw();
    });
  } catch (error) {
    show("note");
    if (!signal.aborted) throw error;
  } finally {
    writing = null;
    hold(finished ? { ...finished, unsaved: true } : opened);
  }
}

async function correct(change) {
  const corrected = await call("page/correct", { content: opened.content, ...change });
  const changed = JSON.stringify(corrected.content) !== JSON.stringify(opened.content);
  hold({ ...opened, ...corrected, unsaved: opened.unsaved || changed });
}

function editAt(place, options) {
  const change = (action, values) => correct({ action, part: place.part, path: place.path, values });
  return edit(place, opened.view.note, change, options);
}

const reportActions = {
  edit: action((row) => editAt(row, { removable: row.path.includes(".") })),
  add: action(editAt),
  dismiss: action((flag) => correct({ action: "dismiss", part: flag.part, path: flag.field, reason: flag.reason })),
};

async function save() {
  const sent = opened;
  const { content, was_saved } = sent;
  const saved = await call("page/save", { content, was_saved }).catch(async (error) => {
    if (error.code !== "report_deleted") throw error;
    const why = make("p", {}, "It was deleted elsewhere after you opened it.");
    const again = await ask("This report is gone", why, [{ label: "Save it again", tone: "primary", value: true }]);
    return again && call("page/save", { content });
  });
  if (!saved) return;
  if (opened === sent) hold({ ...saved, unsaved: false });
  else if (opened?.content.key === content.key) hold({ ...opened, was_saved: true }); // corrected since
  if (!was_saved && noteInput.value === sent.view.note) clearNote();
}

function clearNote() {
  noteInput.value = "";
  noteChanged();
}

async function remove() {
  const why = make("p", {}, "Its earlier versions go too. This can't be undone.");
  if (!(await ask("Delete this report?", why, [{ label: "Delete", tone: "danger", value: true }]))) return;
  await call("page/delete", { content: opened.content });
  hold(null);
  await showSaved();
}

async function exportFile(title, path, request, name) {
  const format = await askFormat(title);
  if (format) download(await fetchFile(path, { ...request, format }), `${name}.${format}`);
}

const savedActions = {
  open: action(async (key) => {
    if (writing) throw new Error("A report is being written. Wait for it, or stop it.");
    if (!(await mayLeaveReport())) return;
    hold({ ...(await call("page/open", { key })), unsaved: false });
    show("report");
  }),
  exportAll: action(({ name }) => exportFile("Export all", "page/export-saved", { template: name }, name)),
};

async function showSaved() {
  byId("screen-saved").replaceChildren();
  show("saved");
  const { reports } = await call("page/saved");
  byId("screen-saved").replaceChildren(savedList(reports, savedActions));
}

async function showStatus() {
  const status = await call("page/status", null, { quietly: true }).catch(() => null);
  if (!status) return void (byId("power").textContent = "not connected");
  const { mode, reason, on_battery: onBattery, battery_percent: percent } = status.power;
  const charge = percent === null ? "" : ` ${Math.round(percent)}%`;
  const supply = onBattery === null ? "" : `${onBattery ? "battery" : "mains"}${charge} · `;
  Object.assign(byId("power"), { textContent: supply + mode, title: `${status.model}; ${reason}` });
  mostCharacters = status.most;
}

async function connect() {
  templates = (await call("v1/templates")).data;
  templateInput.replaceChildren(...templates.map(({ id, title }) => make("option", { value: id }, title)));
  if (templates.some(({ id }) => id === recall("template"))) templateInput.value = recall("template");
  await showStatus();
  drawNote();
}

const submit = action(write);
byId("screen-note").onsubmit = (event) => {
  event.preventDefault();
  submit();
};
noteInput.oninput = templateInput.onchange = noteChanged;
byId("clear").onclick = action(async () => {
  const choices = [{ label: "Clear", tone: "danger", value: true }];
  if (noteInput.value && (await ask("Clear the note?", [], choices))) clearNote();
});
byId("stop").onclick = () => writing?.abort();
byId("save").onclick = action(save);
byId("delete").onclick = action(remove);
byId("export").onclick = action(() => {
  const { content, template } = opened;
  return exportFile("Export this report", "page/export", { content }, `${template}-${content.key ?? content.id}`);
});
byId("tab-note").onclick = action(() => show("note"));
byId("tab-report").onclick = action(() => show("report"));
byId("tab-saved").onclick = action(showSaved);

noteInput.value = recall("note") ?? "";
hold(recall("report"));
show(opened ? "report" : "note");
action(connect)();
setInterval(() => document.hidden || showStatus(), 1000 * STATUS_SECONDS);
