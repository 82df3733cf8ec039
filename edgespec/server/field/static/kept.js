// What the browser keeps, since a phone may discard a tab at any time. Where it keeps nothing, the page still works.

const PREFIX = "edgespec 1 ";

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name));
  } catch {
    return null;
  }
}

export function keep(name, value) {
  try {
    if (value) localStorage.setItem(PREFIX + name, JSON.stringify(value));
    else localStorage.removeItem(PREFIX + name);
  } catch {
    // Storage is off or full.
  }
}
