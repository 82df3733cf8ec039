// The list of saved reports, by template.

import { counted, make, timeText } from "./dom.js";

function entry(report, onclick) {
  return make(
    "button.row",
    { onclick },
    make(
      "span.pair",
      {},
      make("b", { dir: "auto" }, report.heading || "Report"),
      make(
        "span.label",
        {},
        report.alert_count > 0 && make("span.remark.alert", {}, counted(report.alert_count, "alert"), " "),
        report.flag_count > 0 && make("span.remark.flag", {}, counted(report.flag_count, "flag")),
      ),
    ),
    make("span.words", { dir: "auto" }, report.excerpt),
    make("span.words", {}, `Saved ${timeText(report.saved)}`),
  );
}

/** `actions` has open(key) and exportAll(template). */
export function savedList(reports, actions) {
  if (!reports.length) return make("p.nothing", {}, "No report has been saved yet.");
  const templates = new Map(reports.map(({ template }) => [template.name, template]));
  const group = (template) => {
    const own = reports.filter((report) => report.template.name === template.name);
    const label = `Export ${counted(own.length, "report")} as one file`;
    return [
      make("h2", {}, template.title),
      make(
        "div.card",
        {},
        make("button.row.add", { onclick: () => actions.exportAll(template) }, label),
        own.map((report) => entry(report, () => actions.open(report.key))),
      ),
    ];
  };
  return make("div", {}, [...templates.values()].map(group));
}
