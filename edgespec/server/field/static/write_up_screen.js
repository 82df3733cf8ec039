// The Write-up screen: an e-mail, summary or handover of some saved reports, to check, edit and export.

import { stream } from "./api.js";
import { ask, field } from "./dialog.js";
import { action, banner, byId, counted, fillFor, localDay, make } from "./dom.js";
import { copying, exportChoices } from "./files.js";
import { device, Slot } from "./kept.js";
import { go } from "./navigation.js";
import { chosenReports } from "./saved_screen.js";
import { pieces } from "./sentences.js";

const FORMATS = ["txt", "docx", "pdf", "html", "md"];
const STAGES = { reading: "Reading the reports", sorting: "Finding what is open and what is done", writing: "Writing" };

/** { instruction, request, count }, and once it is written { content, notes, text, is_editing, is_exported }. */
export const writeUp = new Slot("write-up", (work) => work.is_exported);
const editor = byId("write-up-editor");
let writing = null; // its AbortController
let state = null; // while there is no text: the last event of progress, or why it stopped

const change = (changed) => writeUp.put({ ...writeUp.work, ...changed });
const reword = (text) => change({ text, is_exported: false });

function edit(start = 0, end = start) {
  change({ is_editing: true });
  editor.setSelectionRange(start, end);
  editor.focus();
}

const showNotes = action(async ({ text, start, mark, sentence: { flag, positions } }) => {
  const note = ({ heading, text, corrections }) => [
    make("h2", { dir: "auto" }, heading),
    make("p.text.source.whole", { dir: "auto" }, text),
    corrections.map((one) => make("p.quiet", { dir: "auto" }, one)),
  ];
  const notes = positions.map((at) => note(writeUp.work.notes[at]));
  const [end, whole] = [start + text.length, writeUp.work.text];
  const choices = [{ label: "Edit", value: () => edit(start, end + mark.length) }];
  const confirm = () => reword(whole.slice(0, end) + whole.slice(end + mark.length));
  if (mark) choices.unshift({ label: "Confirm", tone: "primary", value: confirm });
  const title = notes.length ? `From ${counted(notes.length, "note")}` : "From your instruction";
  const body = [make("p", { dir: "auto" }, text), mark && make("p.banner", {}, flag), notes];
  (await ask(title, body, choices, { leave: "Close" }))?.();
});

function pieceElement(piece) {
  if (!piece.sentence) return piece.text;
  const onclick = (event) => {
    event.preventDefault();
    showNotes(piece);
  };
  // A link, since a button can't run on from one line to the next.
  const properties = { href: "#", role: "button", onclick };
  return make(piece.mark ? "a.sentence.flagged" : "a.sentence", properties, piece.text, piece.mark);
}

function checkedText({ text, content }) {
  const all = pieces(text, content.sentences);
  const flags = all.filter(({ mark }) => mark).length;
  const toFlag = () => document.querySelector(".sentence.flagged").scrollIntoView({ block: "center" });
  const edited = text !== content.text && " What isn't underlined has no notes behind it.";
  return [
    make("p.under", {}, make("span", {}, "Tap a sentence to see its notes.", edited)),
    flags > 0 && banner("flag", `${counted(flags, "sentence")} to check`, "Show", toFlag),
    make("p.card.text", { dir: "auto" }, all.map(pieceElement)),
  ];
}

function unwritten({ instruction, count }) {
  const { stage, done, total, message = "It was stopped before the end." } = state ?? {};
  const doing = stage ? `${STAGES[stage] ?? "Working"}: ${done} of ${total}` : "Waiting for the model…";
  return [
    make("div.title", {}, make("p.quiet", {}, counted(count, "report")), make("h1", { dir: "auto" }, instruction)),
    writing ? make("p.working", { role: "status" }, doing) : make("p.banner", {}, message),
  ];
}

export function drawWriteUp() {
  const work = writeUp.work;
  byId("tab-write-up").hidden = byId("tab-write-up").disabled = !work;
  if (!work) return;
  const { content, text, is_editing: isEditing } = work;
  const shown = {
    "write-up-text": !isEditing,
    "write-up-editor": isEditing,
    "stop-write-up": writing,
    "discard-write-up": !writing,
    "resume-write-up": !writing && !content,
    "edit-write-up": content,
    "export-write-up": content,
  };
  for (const [id, isShown] of Object.entries(shown)) byId(id).hidden = !isShown;
  byId("edit-write-up").textContent = isEditing ? "Done" : "Edit";
  if (isEditing && editor.value !== text) editor.value = text;
  if (isEditing) return;
  const progress = [Boolean(writing), state?.message ?? state];
  fillFor("write-up-text", [work.instruction, work.request, text ?? progress], () => (content ? checkedText : unwritten)(work));
}

/** The server remembers how far it got with the same request. */
async function write() {
  const { instruction, request } = writeUp.work;
  const { signal } = (writing = new AbortController());
  state = null;
  drawWriteUp();
  try {
    await stream("page/write-up", { ...request, instruction }, signal, (event) => {
      if (event.event === "write-up") change({ content: event.content, notes: event.notes, text: event.content.text });
      else state = event;
      drawWriteUp();
    });
    state = null;
  } catch (error) {
    state = signal.aborted ? null : error;
  }
  writing = null;
  drawWriteUp();
}

function refuseWhileWriting() {
  if (writing) throw new Error("A write-up is being written. Wait for it, or stop it.");
}

/** The one that was open stays among the unfinished work. */
export function openWriteUp(work) {
  refuseWhileWriting();
  state = null;
  writeUp.take(work);
  go("write-up");
  scrollTo(0, 0);
}

byId("write-up").onclick = action(async () => {
  refuseWhileWriting();
  const { request, count } = await chosenReports();
  const input = make("textarea", { id: "instruction", rows: 3, maxLength: 2000, required: true, dir: "auto" });
  input.value = device.recall("instruction") ?? "";
  input.oninput = () => device.keep("instruction", input.value);
  const examples = make("p.under", {}, "Such as “a weekly e-mail to Ana”, “a short handover” or “a summary in Spanish”.");
  const choice = { label: "Write", tone: "primary", value: true };
  if (!(await ask(`Write up ${counted(count, "report")}`, [field("What to write", input), examples], [choice]))) return;
  openWriteUp({ instruction: input.value, request, count });
  write();
});
editor.oninput = () => reword(editor.value);
byId("stop-write-up").onclick = () => writing?.abort();
byId("resume-write-up").onclick = write;
byId("edit-write-up").onclick = () => (writeUp.work.is_editing ? change({ is_editing: false }) : edit());
byId("export-write-up").onclick = action(async () => {
  const { content, notes, text } = writeUp.work;
  const request = { content: { ...content, text }, ids: notes.map(({ id }) => id) };
  const choices = [copying(text), ...exportChoices("page/export-write-up", request, `write-up-${localDay()}`, FORMATS)];
  const flags = pieces(text, content.sentences).filter(({ mark }) => mark).length;
  const warning = flags > 0 && make("p.banner", {}, `It still has ${counted(flags, "warning")} in its text, for its reader to see.`);
  if (await ask("Export this write-up", warning, choices, { stacked: true })) change({ is_exported: true });
});
byId("discard-write-up").onclick = action(async () => {
  const choice = { label: "Discard", tone: "danger", value: true };
  if (!(await ask("Discard this write-up?", make("p", {}, "Its reports stay as they are."), [choice]))) return;
  writeUp.put(null);
  go("saved");
});
