// Puts the screens together, and watches the connection.

import { call, connection } from "./api.js";
import { ask, field } from "./dialog.js";
import { action, banner, byId, fillFor, localDay, make, say } from "./dom.js";
import { changes, device, isAtRisk, unfinished } from "./kept.js";
import { begin, go, hasLayers } from "./navigation.js";
import { drawNote, note, openNote } from "./note_screen.js";
import { drawReport, isWriting, openReport, resumeForm } from "./report_screen.js";
import { hasFailed, refreshSaved } from "./saved_screen.js";
import { opened, sendAll } from "./sending.js";
import { described, unfinishedList } from "./unfinished.js";
import { drawWriteUp, openWriteUp, writeUp } from "./write_up_screen.js";

const VERSION = "$VERSION";
const SCREENS = ["note", "report", "saved", "write-up"];
const [STATUS_SECONDS, RETRY_SECONDS] = [15, 5];

const scrolled = {};
let screen = null;
let status = null;
let hasAskedForKey = false;
let nextCheck;

function show(wanted) {
  const next = byId(`tab-${wanted}`)?.disabled === false ? wanted : "note";
  if (next !== screen) say();
  scrolled[screen] = scrollY;
  screen = next;
  for (const name of SCREENS) {
    byId(`screen-${name}`).hidden = name !== screen;
    byId(`tab-${name}`).ariaCurrent = name === screen ? "page" : null;
  }
  scrollTo(0, isWriting() ? 0 : (scrolled[screen] ?? 0));
  if (screen === "saved") refreshSaved();
}

async function askForKey() {
  hasAskedForKey = true;
  const input = make("input", { id: "key", type: "password", required: true, autocomplete: "current-password" });
  const run = async () => {
    if (!/^[!-~]+$/.test(input.value.trim())) throw new Error("A key has no spaces or accents.");
    device.keep("key", input.value.trim());
    await call("page/status").catch((error) => {
      throw error.code === "locked" ? new Error("That isn't this server's key.") : error;
    });
    return true;
  };
  const body = [make("p.quiet", {}, "Whoever started the server has it."), field("Key", input)];
  if (!(await ask("This server needs a key", body, [{ label: "Connect", tone: "primary", run }]))) return;
  say();
  check();
}

function drawStatus() {
  const { trouble } = connection;
  let text = trouble ? (trouble === "locked" ? "no key" : "offline") : "";
  if (status && !trouble) {
    const { mode, reason, on_battery: onBattery, battery_percent: percent } = status.power;
    const charge = percent === null ? "" : ` ${Math.round(percent)}%`;
    text = (onBattery === null ? "" : `${onBattery ? "battery" : "mains"}${charge} · `) + mode;
    byId("power").title = `${status.model}; ${reason}`;
  }
  fillFor("power", text, () => text);
  byId("power").classList.toggle("off", Boolean(trouble));
  const notices = [
    trouble === "locked" && ["flag", "This server needs a key. Your work is kept until then.", "Enter the key", askForKey],
    isAtRisk() && ["alert", "This browser can't keep unsaved work. Save it before you close the page."],
    status && status.version !== VERSION && ["calm", "There is a newer page.", "Reload", () => location.reload()],
  ].filter(Boolean);
  fillFor("notices", notices, () => notices.map((notice) => banner(...notice)));
  if (trouble === "locked" && !hasAskedForKey && !hasLayers()) askForKey();
}

const resume = action(({ id, kind }) => {
  const work = unfinished().find((one) => one.id === id);
  return work && { note: openNote, report: openReport, "write-up": openWriteUp }[kind](work);
});

function draw() {
  drawStatus();
  drawNote();
  drawReport();
  drawWriteUp();
  const works = unfinished();
  const lists = {
    unfinished: works.filter(({ id }) => ![note, opened, writeUp].some((slot) => slot.work?.id === id)),
    unsaved: works.filter(({ id, kind }) => kind !== "note" && id !== writeUp.work?.id),
  };
  for (const [id, listed] of Object.entries(lists)) {
    fillFor(id, listed.map((work) => [work.id, described(work)]), () => unfinishedList(listed, resume));
  }
}

async function check() {
  clearTimeout(nextCheck);
  const answer = await call("page/status").catch(() => null);
  if (answer) {
    status = answer;
    device.keep("offered", { templates: status.templates, most: status.most });
    if (screen === "saved" && hasFailed()) refreshSaved();
  }
  sendAll();
  clearTimeout(nextCheck);
  nextCheck = setTimeout(() => document.hidden || check(), 1000 * (answer ? STATUS_SECONDS : RETRY_SECONDS));
}

/** Version 0.1.0 kept one note and one report for all tabs. */
function takeOverReleasedWork() {
  const [text, report] = [device.recall("note"), device.recall("report")];
  if (text) openNote({ text, template: device.recall("template"), day: localDay() });
  if (report) opened.take({ content: report.content, view: report.view, unsaved: true, changes: [] });
  if (!isAtRisk()) ["note", "report"].forEach((name) => device.keep(name, null));
}

function keepForOffline() {
  const [rules, address] = [{ createScriptURL: (url) => url }, "worker.js"];
  const policy = window.trustedTypes?.createPolicy("worker", rules) ?? rules;
  navigator.serviceWorker?.register(policy.createScriptURL(address)).catch(() => null);
}

for (const name of SCREENS) byId(`tab-${name}`).onclick = () => go(name);
changes.addEventListener("change", draw);
changes.addEventListener("sent", () => screen === "saved" && refreshSaved());
addEventListener("online", check);
addEventListener("beforeunload", (event) => isAtRisk() && event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || check());

draw();
begin(show, opened.work ? "report" : "note");
takeOverReleasedWork();
resumeForm();
check();
keepForOffline();
