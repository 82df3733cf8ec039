import { ask } from "./dialog.js";
import { make } from "./dom.js";
import { keep, recall } from "./kept.js";

const UNREACHABLE = "The server can't be reached. Your note and report are still here.";
let key = recall("key");
let askingForKey = null;

function failure({ message, code }) {
  return Object.assign(new Error(message[0].toUpperCase() + message.slice(1)), { code });
}

async function askForKey(wasWrong) {
  const input = make("input", { id: "key", type: "password", required: true, pattern: " *[!-~]+ *" });
  const why = wasWrong ? "That key was refused." : "It is the one that the server was started with.";
  const body = [make("p.quiet", {}, why), make("label", { htmlFor: "key" }, "Key"), input];
  const given = await ask("This server needs a key", body, [
    { label: "Connect", tone: "primary", run: () => input.value.trim() },
  ]);
  if (given) keep("key", (key = given));
  return given;
}

async function send(path, body, { signal, quietly } = {}) {
  for (;;) {
    const used = key;
    const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
    const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
    const response = await fetch(path, { headers, signal, ...request }).catch((error) => {
      throw signal?.aborted ? error : new Error(UNREACHABLE);
    });
    if (response.ok) return response;
    if (response.status === 401 && !quietly) {
      if (used !== key) continue;
      askingForKey ??= askForKey(Boolean(used)).finally(() => (askingForKey = null));
      if (await askingForKey) continue;
    }
    const answer = await response.json().catch(() => null);
    throw failure(answer?.error ?? { message: `The server answered with status ${response.status}.` });
  }
}

export const call = async (path, body, options) => (await send(path, body, options)).json();

export const fetchFile = async (path, body) => (await send(path, body)).blob();

/** Give each server-sent event to `onEvent`. Throws unless the stream comes to its proper end. */
export async function stream(path, body, signal, onEvent) {
  const reader = (await send(path, body, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let held = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error(UNREACHABLE);
    const frames = (held + value).split("\n\n");
    held = frames.pop();
    for (const data of frames.map((frame) => frame.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw failure(event.error);
      onEvent(event);
    }
  }
}
