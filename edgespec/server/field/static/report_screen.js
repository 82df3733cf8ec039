// The Report screen: writing, correcting, saving and deleting the one report that is open.

import { call, connection, stream } from "./api.js";
import { ask } from "./dialog.js";
import { action, banner, byId, fill, fillFor, make, say } from "./dom.js";
import { edit } from "./editor.js";
import { exportFile } from "./files.js";
import { go } from "./navigation.js";
import { finishedReport, unfinishedReport } from "./report.js";
import { corrected, isSaved, opened, refused, sendAll, sending } from "./sending.js";

export const events = new EventTarget(); // "saving", with the report's note
let writing = null; // the AbortController of the report on its way

export const isWriting = () => Boolean(writing);

function savingState({ queued, problem, merged, changes }) {
  if (problem?.code === "report_deleted") {
    return ["alert", "This report has been deleted elsewhere, so it wasn't saved.", "Save it again", () => save(true)];
  }
  if (problem) return ["alert", `Not saved. ${problem.message}`];
  if (changes.some((one) => one.refused)) return ["alert", "A correction was refused. Fix it or undo it, and then save."];
  if (merged) return ["calm", "Saved, together with corrections that were made elsewhere."];
  if (!sending.stalled || !(queued || changes.length)) return null;
  const waits = queued ? "It will be saved as soon as it can be." : "Your corrections will be checked later.";
  return ["flag", `${queued ? "Not saved yet. " : ""}${sending.stalled.message} ${waits}`];
}

export function drawReport() {
  const report = opened.work;
  byId("tab-report").disabled = !(report || writing);
  byId("report").hidden = byId("report-actions").hidden = Boolean(writing);
  byId("writing").hidden = !writing;
  if (!report) return;
  fillFor("report", [report.view, report.changes], () => finishedReport(report, actions));
  const state = savingState(report);
  fillFor("saving", state, () => state && banner(...state));
  const isSending = report.queued && sending.isUnderWay;
  const label = isSending ? "Saving…" : report.queued ? "Try again" : isSaved(report) ? "Saved" : "Save";
  const isBlocked = report.changes.some((one) => one.refused);
  Object.assign(byId("save"), { textContent: label, disabled: isSending || isSaved(report) || isBlocked });
  byId("delete").textContent = report.was_saved ? "Delete" : "Discard";
}

function save(again = false) {
  const report = opened.work;
  opened.put({ ...report, queued: true, problem: null, again });
  if (!report.was_saved) events.dispatchEvent(new CustomEvent("saving", { detail: report.view.note }));
  sendAll();
}

/** Whether the open report may make way for another. It is put aside then, unless it is discarded. */
async function mayLeave() {
  const report = opened.work;
  if (!report || isSaved(report) || report.queued) return true;
  const choice = await ask(
    "The open report isn't saved",
    make("p.quiet", { dir: "auto" }, report.view.heading || report.view.title),
    [
      { label: "Save it", tone: "primary", value: "save" },
      { label: "Keep it for later", value: "keep" },
      { label: "Discard it", tone: "danger", value: "discard" },
    ],
    { stacked: true },
  );
  if (choice === "save") opened.put({ ...opened.work, queued: true, problem: null });
  if (choice === "save") sendAll();
  if (choice === "discard") opened.put(null);
  return Boolean(choice);
}

/** Returns whether the report was written. */
export async function writeReport(request) {
  if (!(await mayLeave())) return false;
  const { signal } = (writing = new AbortController());
  let view, draft, finished;
  const redraw = () => fill("progress", unfinishedReport(view, draft));
  redraw();
  drawReport();
  go("report");
  try {
    await stream("page/write", request, signal, (event) => {
      if (event.event === "piece") return draft.append(make(`span.${event.origin}`, {}, event.text));
      if (event.event === "report") return (finished = event);
      if (event.event === "draft") draft = make("p.card.text.draft", { dir: "auto" });
      if (event.event === "values") view = event.view;
      redraw();
    });
    opened.take({ content: finished.content, view: finished.view, unsaved: true, changes: [] });
    sendAll();
    return true;
  } catch (error) {
    if (history.state.screen === "report") go("note");
    if (!signal.aborted) throw error;
    return false;
  } finally {
    writing = null;
    fill("progress");
    drawReport();
  }
}

/** One that is unfinished on this device, or else `{ key }` of a saved one. */
export async function openReport(wanted) {
  if (writing) throw new Error("A report is being written. Wait for it, or stop it.");
  const isOpen = wanted.key && wanted.key === opened.work?.content.key && !isSaved(opened.work);
  if (!isOpen && !(wanted.id && wanted.id === opened.work?.id)) {
    const report = wanted.content ? wanted : { ...(await call("page/open", wanted)), was_saved: true, changes: [] };
    if (!(await mayLeave())) return;
    opened.take(report);
    sendAll();
  }
  go("report");
  scrollTo(0, 0);
  resumeForm();
}

/** It replaces `former`, a change that is still waiting. With no connection it waits too. */
async function change(made, former, signal) {
  const others = opened.work.changes.filter((one) => one !== former);
  const report = { ...opened.work, merged: false, changes: [...others, made] };
  const checked = connection.trouble
    ? report
    : await corrected(report).catch((error) => {
        if (error.isPassing) return report;
        if (error.code === "change_refused" && Number(error.param) < others.length) return refused(report, error);
        throw error;
      });
  if (!signal?.aborted) opened.put(checked);
}

async function editAt(place, former, typed = former?.values) {
  opened.put({ ...opened.work, form: { place, former: opened.work.changes.indexOf(former), values: typed } });
  const { part, path, label } = place;
  await edit(place, opened.work.view.note, {
    typed,
    removable: path.includes(".") && !place.is_removed,
    onTyping: (values) => opened.put({ ...opened.work, form: { ...opened.work.form, values } }),
    change: async (action, values, signal) => {
      await change({ action, part, path, label, values }, former, signal);
      opened.put({ ...opened.work, form: null }); // before a reload could make the change twice
    },
  });
  opened.put({ ...opened.work, form: null });
  sendAll();
}

/** The form that was open when the page was left. */
export function resumeForm() {
  const { form, changes } = opened.work ?? {};
  if (form) editAt(form.place, changes[form.former], form.values);
}

const actions = {
  edit: action((place, at) => editAt(place, opened.work.changes[at])),
  dismiss: action(({ part, field, reason, place }) => {
    const changes = [...opened.work.changes, { action: "dismiss", part, path: field, reason, label: place }];
    opened.put({ ...opened.work, changes });
    sendAll();
  }),
  undo: action((at) => {
    opened.put({ ...opened.work, changes: opened.work.changes.filter((_, other) => other !== at) });
    sendAll();
  }),
};

async function remove() {
  const isStored = opened.work.was_saved;
  const why = make("p", {}, `${isStored ? "It goes for everyone. " : ""}This can't be undone.`);
  const run = async () => !isStored || call("page/delete", { content: opened.work.content });
  const choice = { label: isStored ? "Delete" : "Discard", tone: "danger", run };
  if (!(await ask(`${choice.label} this report?`, why, [choice]))) return;
  opened.put(null);
  go(isStored ? "saved" : "note");
}

byId("stop").onclick = () => writing?.abort();
byId("delete").onclick = action(remove);
byId("save").onclick = () => {
  say();
  save(opened.work.queued && opened.work.again);
};
byId("export").onclick = action(() => {
  const { content, view, changes } = opened.work;
  if (changes.length) throw new Error("Some corrections haven't been checked yet, so an export would lack them.");
  const name = `${view.template ?? "report"} ${view.heading}`.match(/[\p{L}\p{N}]+/gu).join("-");
  return exportFile("Export this report", "page/export", { content }, name);
});
