// Requests. An error that `isPassing` says nothing against the request, which may be sent again as it is.

import { changes, device } from "./kept.js";

const PATIENCE_SECONDS = 15;
const TROUBLES = {
  unreachable: "The server can't be reached.",
  silent: "The server isn't answering.",
  locked: "This server needs a key.",
};

/** `trouble` is a key of TROUBLES, or null. */
export const connection = { trouble: null };

function learn(trouble) {
  if (connection.trouble === trouble) return;
  connection.trouble = trouble;
  changes.dispatchEvent(new Event("change"));
}

function troubled(trouble) {
  learn(trouble);
  return Object.assign(new Error(TROUBLES[trouble]), { code: trouble, isPassing: true });
}

function failure({ message, code, param }, status = 400) {
  const text = message[0].toUpperCase() + message.slice(1) + (/[.?]$/.test(message) ? "" : ".");
  return Object.assign(new Error(text), { code, param, isPassing: status >= 500 || [408, 429].includes(status) });
}

/** `read` takes the body too, as a connection may break or stall halfway through it. */
async function send(path, body, signal, read) {
  const key = device.recall("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  // Half of an emoji, as some keyboards leave, is no valid JSON to the server.
  const whole = (_, value) => (typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value);
  const request = body ? { method: "POST", body: JSON.stringify(body, whole) } : {};
  let response, answer;
  try {
    response = await fetch(path, { headers, signal, ...request });
    answer = await (response.ok ? read(response) : response.json().catch(() => null));
  } catch (error) {
    if (!signal.aborted) throw troubled("unreachable");
    throw signal.reason.name === "TimeoutError" ? troubled("silent") : error;
  }
  if (response.status === 401) throw key === device.recall("key") ? troubled("locked") : troubled("silent");
  if (!response.ok && !answer?.error?.message) throw troubled("unreachable"); // a proxy answered
  learn(null);
  if (!response.ok) throw failure(answer.error, response.status);
  return answer;
}

export const call = (path, body) =>
  send(path, body, AbortSignal.timeout(1000 * PATIENCE_SECONDS), (response) => response.json());

export const fetchFile = (path, body, signal) => send(path, body, signal, (response) => response.blob());

/** Give each server-sent event to `onEvent`. Throws unless the stream comes to its proper end. */
export async function stream(path, body, signal, onEvent) {
  const reader = await send(path, body, signal, (response) => response.body.pipeThrough(new TextDecoderStream()).getReader());
  for (let held = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal.throwIfAborted();
    if (done) throw troubled("unreachable");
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
