// The open report, and sending the corrections and saves that wait, of every report on this device.
//
// A report is { content, view } as the server last gave them, with
//   changes    corrections that the server hasn't seen, or has `refused`
//   form       the form that is open on it, and what has been typed there
//   unsaved    its content has changed since it was saved, if it `was_saved`
//   queued     it is to be saved as soon as it can be
//   problem    why the server won't save it

import { call, connection } from "./api.js";
import { changes, Slot, unfinished } from "./kept.js";

export const isSaved = (report) => !report.unsaved && !report.changes.length;
const isFinished = (report) => isSaved(report) && !report.form?.values;
const isDue = (report) => !report.changes.some((one) => one.refused) && (report.queued || report.changes.length > 0);

export const opened = new Slot("report", isFinished);
/** `stalled` is the error that ended the last attempt, if another is to come. */
export const sending = { isUnderWay: false, stalled: null };

/** `report` with its changes made. */
export async function corrected(report) {
  const made = report.changes.map(({ action, part, path, values, reason }) => ({ action, part, path, values, reason }));
  const { content, view } = await call("page/correct", { content: report.content, changes: made });
  const unsaved = report.unsaved || JSON.stringify(content) !== JSON.stringify(report.content);
  return { ...report, content, view, unsaved, changes: [] };
}

export function refused(report, { code, message, param }) {
  if (!report.changes.length) return { ...report, queued: false, problem: { code, message } };
  const marked = report.changes.map((one, at) => (at === Number(param) ? { ...one, refused: message } : one));
  return { ...report, queued: false, changes: marked };
}

async function saved({ content, again }) {
  return { ...(await call("page/save", { content, again })), was_saved: true, changes: [] };
}

/** An answer is dropped if the report has changed meanwhile. Both requests can be repeated, so nothing is lost. */
async function advance(slot) {
  while (slot.work && isDue(slot.work) && !(slot === opened && slot.work.form)) {
    const sent = slot.work;
    const next = await (sent.changes.length ? corrected(sent) : saved(sent)).catch((error) => {
      if (error.isPassing) throw error;
      return refused(sent, error);
    });
    if (!sent.changes.length) changes.dispatchEvent(new Event("sent"));
    if (slot === opened ? slot.work === sent : unfinished().some(({ id }) => id === sent.id)) slot.put(next);
    else if (slot !== opened) return;
  }
}

let isAskedFor = false;

export async function sendAll() {
  isAskedFor = true;
  if (sending.isUnderWay) return;
  for (sending.isUnderWay = true; isAskedFor; ) {
    [isAskedFor, sending.stalled] = [false, null];
    changes.dispatchEvent(new Event("change"));
    await advance(opened).catch((error) => (sending.stalled = error));
    for (const work of unfinished().filter((one) => one.queued && one.id !== opened.work?.id)) {
      if (sending.stalled && connection.trouble) break;
      await advance(new Slot("report", isFinished, work)).catch((error) => (sending.stalled = error));
    }
  }
  sending.isUnderWay = false;
  changes.dispatchEvent(new Event("change"));
}
