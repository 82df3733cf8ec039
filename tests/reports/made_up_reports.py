"""An invented template, and reports made without a model."""

import dataclasses

from edgespec.reports.report import Flag, Report
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.template import Field, Findings, Section, Template, Threshold

ORCHARD = Template(
    name="orchard",
    digest="abc",
    title="Orchard report",
    subject="checking an orchard",
    fields=(
        Field("date", "date", "Visit date", "When?", columns=("today",)),
        Field("block", "name", "Block", "Where?"),
        Field("trees", "integer", "Trees examined", "How many?", units=("trees",)),
        Field("soil", "number", "Soil temperature", "How warm?", units=("°C",), alert_below=-1.5, alert_above=30),
        Field("status", "boolean", "Irrigated", "Is it irrigated?"),
    ),
    findings=Findings(
        "Findings",
        "pest",
        "pest",
        {"aphid": (), "scab": (), "mite": ()},
        share_of="trees",
        thresholds=(Threshold("aphid", "per leaf", 15),),
    ),
    sections=(
        Section("scope", "Scope", text="A routine visit."),
        Section("summary", "Summary", instruction="Sum it up."),
        Section("review", "Review", text="The manager decides."),
    ),
    note_columns=("seen", "to do"),
    group_by=("block", "date"),
)

NOTE = "2025-06-12 blk 7, 20 trees. Aphids 17/leaf. Weevils on 3 trees. No scab. Didn't look for mites. Soil -2."

# Each is markup, a formula or a control sequence somewhere.
HOSTILE = [
    "<script>alert(1)</script> <img src=x onerror=y>",
    "**bold** _it_ `code` ~~gone~~ [a](b) ![c](d) <x@y.z> <5@y.z> &amp; &#60; a|b \\* $x$",
    "# title #",
    "- item",
    "1. item",
    "> quote",
    "=HYPERLINK(1)",
    "---",
    "```",
    "[ref]: target",
    "</title></style></svg>{{7*7}} $\\frac$",
]


def finding(pest, status="present", count=None, unit=None, **more):
    absent = {"name": pest, "percent": None, "threshold": None}
    return {"pest": pest, "status": status, "count": count, "unit": unit} | absent | more


def full_report(id="v-one", flags=(), **changes):
    findings = [
        finding("aphid", count=17, unit="per leaf", threshold=15.0),
        finding("other", name="Weevils", count=3, unit="trees", percent=15.0),
        finding("scab", "absent"),
    ]
    record = {"date": "2025-06-12", "block": "7", "trees": 20, "soil": -2, "status": None}
    record |= {"findings": findings, "not_checked": ["mite"]} | changes
    evidence = {"block": "blk 7", "findings.0": "Aphids 17/leaf", "findings.0.count": "17", "findings.2": "No scab"}
    return Report(id, NOTE, ORCHARD, record, evidence, [Flag(*flag) for flag in flags], {"summary": "Aphids abound."})


def report_full_of(text):
    """With the text in every place that a user or a model can fill."""
    findings = [finding("other", name=text, count=1, unit=text)]
    report = full_report(text, [("block", text), ("report", text)], block=text, findings=findings, not_checked=[text])
    return dataclasses.replace(report, note=f"{text}\n{text}", evidence={"block": text}, prose={"summary": text})


def kept(*outcomes):
    return [StoredReport.new(one) if isinstance(one, Report) else one for one in outcomes]
