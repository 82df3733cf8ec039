// Every element is made here, and every string becomes a text node, so nobody's text is ever read as markup.

export const byId = (id) => document.getElementById(id);

const nodes = (children) => children.flat(Infinity).filter(Boolean);

/** `kind` is a tag and its classes, such as "p.banner.alert". Children that are null, false or "" are left out. */
export function make(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

export const fill = (id, ...children) => byId(id).replaceChildren(...nodes(children));

const drawn = new Map();

/** Only if `state` has changed, since a button that is replaced loses its focus and any tap that is under way. */
export function fillFor(id, state, draw) {
  const text = JSON.stringify(state);
  if (drawn.get(id) !== text) fill(id, draw());
  drawn.set(id, text);
}

export function banner(tone, text, label, onclick) {
  const button = label && make("button", { type: "button", onclick }, label);
  return make(`div.banner.split.${tone}`, {}, make("span", {}, text), button);
}

export function say(error = null, label = null, onclick = null) {
  fill("messages", error && banner("alert", error.message, label, onclick));
  if (error) scrollTo(0, 0);
}

/** A handler whose failure is shown, and which a second tap doesn't start again. */
export function action(run) {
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

/** As a pattern that matches just this text. */
export const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const timeText = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function dayText(day, style = { weekday: "short", day: "numeric", month: "short", year: "numeric" }) {
  const noon = new Date(`${day}T12:00`);
  return isNaN(noon) ? day : noon.toLocaleDateString([], style);
}

/** As YYYY-MM-DD. The server may be in another time zone, or have no clock. */
export function localDay(daysAgo = 0) {
  const day = new Date();
  day.setDate(day.getDate() - daysAgo);
  return new Date(day - 60_000 * day.getTimezoneOffset()).toISOString().slice(0, 10);
}
