// Downloads.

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

export function exportFile(title, path, request, name, formats = OF_REPORTS, body = []) {
  const choice = (format) => downloading(`${FORMATS[format]} (.${format})`, path, { ...request, format }, `${name}.${format}`);
  return ask(title, body, formats.map(choice), { stacked: true });
}
