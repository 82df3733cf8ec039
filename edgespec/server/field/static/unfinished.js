// The list of notes, reports and write-ups that are only on this device.

import { ask } from "./dialog.js";
import { action, make, timeText } from "./dom.js";
import { forget } from "./kept.js";

export function described(work) {
  if (work.kind === "note") return ["Note", "no report yet", work.text];
  if (work.kind === "write-up") return ["Write-up", work.content ? "not exported" : "not written", work.instruction];
  const state = work.queued ? "waiting to be saved" : work.problem ? "couldn't be saved" : "not saved";
  return [work.view.heading || work.view.title, state, work.view.note];
}

const discard = action(async (work) => {
  const [name, , text] = described(work);
  const body = [make("p.quiet", { dir: "auto" }, name), make("p.text.source", { dir: "auto" }, text)];
  if (await ask("Discard this?", body, [{ label: "Discard", tone: "danger", value: true }])) forget(work);
});

export function unfinishedList(works, open) {
  const entry = (work) => {
    const [name, state, text] = described(work);
    const row = make(
      "button.row",
      { type: "button", onclick: () => open(work) },
      make("b", { dir: "auto" }, name),
      make("span.words.excerpt", { dir: "auto" }, text),
      make("span.remark.flag", {}, `${timeText(work.time)} · ${state}`),
    );
    const cross = make("button.link", { type: "button", ariaLabel: `Discard ${name}`, onclick: () => discard(work) }, "✕");
    return make("div.change", {}, row, cross);
  };
  return works.length > 0 && [make("h2", {}, "Unfinished, on this device"), make("div.card", {}, works.map(entry))];
}
