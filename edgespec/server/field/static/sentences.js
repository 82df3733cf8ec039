// Finding a write-up's sentences in its text, which may have been edited since.

import { literally } from "./dom.js";

/**
 * The text in pieces: { text, start }, with `sentence` where it is one as it was written.
 * `mark` is the warning that follows a flagged one, while it is still there.
 */
export function pieces(text, sentences) {
  const alike = new Map();
  for (const one of sentences) alike.set(one.text, [...(alike.get(one.text) ?? []), one]);
  const longestFirst = [...alike.keys()].filter(Boolean).sort((first, second) => second.length - first.length);
  const matches = [...text.matchAll(new RegExp(longestFirst.map(literally).join("|") || "(?!)", "g"))];
  const found = [];
  let end = 0;
  for (const match of matches) {
    const [[words], start] = [match, match.index];
    if (start < end) continue; // within a mark
    const [twins, places] = [alike.get(words), matches.filter(([other]) => other === words)];
    // Once one of two equal sentences is deleted, there is no telling whose notes the other has.
    const meant = twins.length === places.length ? [twins[places.indexOf(match)]] : twins;
    const { mark = "", flag } = meant.find((one) => one.mark && text.startsWith(one.mark, start + words.length)) ?? {};
    const positions = [...new Set(meant.flatMap((one) => one.positions))];
    found.push({ text: text.slice(end, start), start: end }, { text: words, start, mark, sentence: { flag, positions } });
    end = start + words.length + mark.length;
  }
  return [...found, { text: text.slice(end), start: end }];
}
