// Screens and dialogs are entries in the browser's history, so Back closes a form and never leaves one half done.

const layers = []; // for each open dialog, what closes it
let show;
let waiting = null; // the screen to go to once they have closed

const depth = () => history.state?.depth ?? 0;

export const hasLayers = () => layers.length > 0;

export function begin(showScreen, first) {
  show = showScreen;
  history.scrollRestoration = "manual";
  if (!history.state) history.replaceState({ screen: first }, "");
  show(history.state.screen);
}

export function go(screen) {
  waiting = hasLayers() ? screen : null;
  if (waiting) return;
  if (history.state.screen !== screen) history.pushState({ screen }, "");
  show(screen);
}

/** Returns what leaves the layer as Back would. */
export function layer(onLeft) {
  layers.push(onLeft);
  const state = { screen: history.state.screen, depth: layers.length };
  if (depth() >= layers.length) history.replaceState(state, ""); // it was open before a reload
  else history.pushState(state, "");
  return () => layers.includes(onLeft) && history.go(layers.indexOf(onLeft) - layers.length);
}

addEventListener("popstate", () => {
  const hadLayers = hasLayers();
  while (layers.length > depth()) layers.pop()();
  if (waiting) go(waiting);
  else if (!hadLayers && history.state) show(history.state.screen);
});
