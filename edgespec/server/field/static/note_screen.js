// The Note screen.

import { ask, options } from "./dialog.js";
import { action, byId, dayText, fillFor, localDay, make, say } from "./dom.js";
import { device, Slot } from "./kept.js";
import { go } from "./navigation.js";
import { events, isWriting, writeReport } from "./report_screen.js";

const [templateInput, noteInput] = [byId("template"), byId("note")];
const isFinished = ({ text, is_written }) => is_written || !text.trim();

/** { text, template, day, is_written }. Once it is written, its report keeps it. */
export const note = new Slot("note", isFinished);

export function drawNote() {
  // As the server last gave them, so that notes can be taken with no connection.
  const { templates = [], most = Infinity } = device.recall("offered") ?? {};
  fillFor("template", templates, () => options(templates.map(({ name, title }) => [name, title])));
  const wanted = note.work?.template || device.recall("template");
  const template = templates.find(({ name }) => name === wanted) ?? templates[0];
  templateInput.value = template?.name;
  const length = [...noteInput.value].length;
  const day = note.work && !isFinished(note.work) && note.work.day !== localDay() && note.work.day;
  const about = template ? `About ${template.subject}. Shorthand and dictation are fine.` : "";
  byId("hint").textContent = day ? `Begun on ${dayText(day)}, so “today” means that day.` : about;
  byId("length").textContent = length > 0.75 * most ? `${length} of ${most}` : "";
  byId("length").classList.toggle("over", length > most);
  byId("write").disabled = isWriting() || !noteInput.value.trim();
  byId("new-note").disabled = !noteInput.value;
}

function typed() {
  const day = note.work && !isFinished(note.work) ? note.work.day : localDay();
  note.put({ text: noteInput.value, template: templateInput.value, day });
}

/** What was being typed stays among the unfinished work. */
export function openNote(work) {
  noteInput.value = work?.text ?? "";
  note.take(work);
  go("note");
  scrollTo(0, 0);
}

function clear() {
  noteInput.value = "";
  note.put(null);
}

const write = action(async (force = false) => {
  const sent = note.work;
  try {
    const request = { note: sent.text, template: templateInput.value || null, today: sent.day, force };
    if ((await writeReport(request)) && note.work === sent) note.put({ ...sent, is_written: true });
  } catch (error) {
    const doubt = new Error(`${error.message.split(";")[0]}. Is the template the right one?`);
    if (error.code === "off_subject") say(doubt, "Write it anyway", () => write(true));
    else if (error.isPassing) say(new Error(`${error.message} The note is kept, so you can write its report later.`));
    else throw error;
  } finally {
    drawNote();
  }
});

noteInput.value = note.work?.text ?? "";
noteInput.oninput = typed;
templateInput.onchange = () => {
  device.keep("template", templateInput.value);
  typed();
};
byId("screen-note").onsubmit = (event) => {
  event.preventDefault();
  write();
};
byId("new-note").onclick = action(async () => {
  if (isFinished(note.work)) return clear();
  const choices = [
    { label: "Keep it for later", tone: "primary", value: () => openNote(null) },
    { label: "Discard it", tone: "danger", value: clear },
  ];
  const why = make("p.quiet", {}, "A note that you keep is listed under Unfinished.");
  (await ask("This note has no report yet", why, choices, { stacked: true }))?.();
});
events.addEventListener("saving", ({ detail }) => noteInput.value === detail && clear());
