import { make } from "./dom.js";
import { layer } from "./navigation.js";

/**
 * Resolves to the value of the choice that was taken, or to null. Enter takes the first.
 * A choice with `run` gives what that returns; if it throws, the dialog says why and stays open.
 * It is passed a signal that aborts when the dialog is closed.
 */
export function ask(title, body, choices, { stacked = false, leave = "Cancel" } = {}) {
  const fault = make("p.banner.alert", { hidden: true, role: "alert" });
  const busy = make("p.working", { hidden: true, role: "status" });
  const buttons = choices.map(({ label, tone }) => make(tone ? `button.${tone}` : "button", {}, label));
  const cancel = make("button", { type: "button", onclick: () => dialog.close() }, leave);
  const row = make(stacked ? "div.buttons.stacked" : "div.buttons", {}, buttons, cancel);
  // The title takes the focus, so that a phone's keyboard doesn't cover what there is to read.
  const heading = make("h1", { dir: "auto", tabIndex: -1, autofocus: true }, title);
  const form = make("form", {}, heading, body, make("div.foot", {}, fault, busy, row));
  const dialog = make("dialog", { ariaLabel: title }, form);
  const closed = new AbortController();
  let result = null;

  form.onsubmit = async (event) => {
    event.preventDefault();
    const choice = choices[Math.max(0, buttons.indexOf(event.submitter))];
    for (const button of buttons) button.disabled = true;
    fault.hidden = true;
    Object.assign(busy, { textContent: choice.doing, hidden: !choice.doing });
    try {
      result = choice.run ? await choice.run(closed.signal) : choice.value;
      dialog.close();
    } catch (error) {
      Object.assign(fault, { textContent: error.message, hidden: false });
      busy.hidden = true;
      for (const button of buttons) button.disabled = false;
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = layer(() => {
      closed.abort();
      dialog.close();
      dialog.remove();
      resolve(result);
    });
  });
}

export const field = (label, input) => make("div", {}, make("label", { htmlFor: input.id }, label), input);

export const options = (pairs) => pairs.map(([value, label]) => make("option", { value }, label));
