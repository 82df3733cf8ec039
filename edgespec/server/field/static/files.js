// Downloads and the clipboard.

import { fetchFile } from "./api.js";
import { ask } from "./dialog.js";
import { make } from "./dom.js";

const FORMATS = {
  pdf: "PDF",
  docx: "Word",
  xlsx: "Excel workbook",
  csv: "Spreadsheet",
  html: "Web page",
  md: "Markdown",
  jsonl: "JSON Lines",
  txt: "Plain text",
};
const OF_REPORTS = ["pdf", "docx", "xlsx", "csv", "html", "md", "jsonl"];

/** A dialog's choice. */
export function downloading(label, path, request, name) {
  const run = async (signal) => {
    const link = make("a", { href: URL.createObjectURL(await fetchFile(path, request, signal)), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    return true;
  };
  return { label, run, doing: "Making the file…" };
}

/** A dialog's choice. A page on plain HTTP has no `navigator.clipboard`. */
export function copying(text) {
  const run = () => {
    const holder = make("textarea", { value: text, readOnly: true });
    document.querySelector("dialog").append(holder);
    holder.select();
    const isCopied = document.execCommand("copy");
    holder.remove();
    if (!isCopied) throw new Error("This browser won't copy it. Choose Edit, and select the text there.");
    return true;
  };
  return { label: "Copy the text", tone: "primary", run };
}

export const exportChoices = (path, request, name, formats) =>
  formats.map((format) => downloading(`${FORMATS[format]} (.${format})`, path, { ...request, format }, `${name}.${format}`));

export const exportFile = (title, path, request, name) =>
  ask(title, [], exportChoices(path, request, name, OF_REPORTS), { stacked: true });
