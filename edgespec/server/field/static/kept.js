// What the browser keeps, since a phone may discard a tab at any time. Where it keeps nothing, the page still works.

const PREFIX = "edgespec 1 ";
const WORK = "work ";

class Shelf {
  #storage;
  unstored = new Map(); // what is only in memory, as storage is off or full

  constructor(storage) {
    this.#storage = storage;
  }

  recall(name) {
    try {
      return this.unstored.get(name) ?? JSON.parse(this.#storage().getItem(PREFIX + name));
    } catch {
      return null;
    }
  }

  keep(name, value) {
    this.unstored.delete(name);
    try {
      if (value) this.#storage().setItem(PREFIX + name, JSON.stringify(value));
      else this.#storage().removeItem(PREFIX + name);
    } catch {
      if (value) this.unstored.set(name, value);
    }
  }

  names() {
    try {
      const ours = Object.keys(this.#storage()).filter((key) => key.startsWith(PREFIX));
      return [...new Set([...ours.map((key) => key.slice(PREFIX.length)), ...this.unstored.keys()])];
    } catch {
      return [...this.unstored.keys()];
    }
  }
}

export const device = new Shelf(() => localStorage);
export const tab = new Shelf(() => sessionStorage);
export const changes = new EventTarget();
const changed = () => changes.dispatchEvent(new Event("change"));

/** Every tab's unfinished work, the latest first. */
export function unfinished() {
  const names = device.names().filter((name) => name.startsWith(WORK));
  return names.flatMap((name) => device.recall(name) ?? []).sort((first, second) => second.time - first.time);
}

export const isAtRisk = () => [...device.unstored.keys()].some((name) => name.startsWith(WORK));

export function forget(work) {
  device.keep(WORK + work.id, null);
  changed();
}

/**
 * Holds one note, report or write-up. Each state of it is kept on the device under a new id until it is finished, so
 * no tab ever writes over another's. Given no `work`, it is this tab's own, and outlasts a reload.
 */
export class Slot {
  #kind;
  #isFinished;
  #isTabs;

  constructor(kind, isFinished, work) {
    [this.#kind, this.#isFinished, this.#isTabs] = [kind, isFinished, !work];
    this.work = work ?? tab.recall(kind);
    if (!this.#isTabs) return;
    // A duplicated tab begins with this one's work, and takes its id away at the first change.
    addEventListener("storage", ({ key, newValue }) => {
      const replaced = newValue && key.startsWith(PREFIX + WORK) && JSON.parse(newValue).replaces;
      if (replaced && replaced === this.work?.id) this.#set(this.work);
    });
  }

  /** In place of what it holds. */
  put(work) {
    this.#set(work, this.work, this.#isTabs ? this.work?.id : undefined);
  }

  /** What it held stays among the unfinished work, and `work` may come from there. */
  take(work) {
    this.#set(work, work);
  }

  #set(work, former, replaces) {
    const id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
    this.work = work && { ...work, kind: this.#kind, id, replaces, time: Date.now() };
    if (work && !this.#isFinished(work)) device.keep(WORK + id, this.work);
    if (this.#isTabs) tab.keep(this.#kind, this.work);
    if (former?.id) device.keep(WORK + former.id, null);
    changed();
  }
}

addEventListener("storage", changed);
