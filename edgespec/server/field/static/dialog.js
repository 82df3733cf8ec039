import { make } from "./dom.js";

/**
 * Resolves to the value of the choice that was taken, or to null. Enter takes the first.
 * A choice with `run` gives what that returns; if it throws, the dialog says why and stays open.
 */
export function ask(title, body, choices, { stacked = false } = {}) {
  const fault = make("p.banner.alert", { hidden: true, role: "alert" });
  const buttons = choices.map(({ label, tone }) => make(tone ? `button.${tone}` : "button", {}, label));
  const cancel = make("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const row = make(stacked ? "div.buttons.stacked" : "div.buttons", {}, buttons, cancel);
  // The title takes the focus, so that a phone's keyboard doesn't cover what there is to read.
  const heading = make("h1", { dir: "auto", tabIndex: -1, autofocus: true }, title);
  const form = make("form", {}, heading, body, fault, row);
  const dialog = make("dialog", { ariaLabel: title }, form);
  let result = null;

  form.onsubmit = async (event) => {
    event.preventDefault();
    const choice = choices[Math.max(0, buttons.indexOf(event.submitter))];
    for (const button of [...buttons, cancel]) button.disabled = true;
    try {
      result = choice.run ? await choice.run() : choice.value;
      dialog.close();
    } catch (error) {
      Object.assign(fault, { textContent: error.message, hidden: false });
      for (const button of [...buttons, cancel]) button.disabled = false;
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(result);
    };
  });
}

export function askFormat(title) {
  const formats = {
    pdf: "PDF",
    docx: "Word",
    xlsx: "Excel workbook",
    csv: "Spreadsheet",
    html: "Web page",
    md: "Markdown",
    jsonl: "JSON Lines",
  };
  const choices = Object.entries(formats).map(([value, name]) => ({ label: `${name} (.${value})`, value }));
  return ask(title, [], choices, { stacked: true });
}
