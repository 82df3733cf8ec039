"""Write reports from labelled notes, and score their records.

NOTES is JSON Lines with a `note` and a `record` in each row, or a CSV file of real notes with `label_*` columns.
"""

import csv
import dataclasses
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import click

import edgespec
from edgespec.reports.language.numerals import find_numerals, format_number
from edgespec.reports.language.words import Words, fold
from edgespec.reports.template import ACTIONS, FINDINGS, OTHER, Template
from edgespec.reports.template_file import DEFAULT_TEMPLATE, load_template
from edgespec.store import DEFAULT_MODEL

Row = Mapping[str, Any]
LABELS = tomllib.loads((Path(__file__).parent / "data/real-labels.toml").read_text("utf-8"))


class Verdict(NamedTuple):
    """On one value: a field, or a finding's thing, status and count."""

    kind: str
    got: Any
    wanted: Any
    right: bool
    flagged: bool


def labelled_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        if path.suffix == ".csv":
            return [{"note": row.get("narrative"), **row} for row in csv.DictReader(file)]
        return [json.loads(line) for line in file if line.strip()]


def written(engine: edgespec.Engine, row: Row, template: Template) -> Row:
    """Only the note is shown. Sections are left out, since no score depends on them."""
    try:
        return edgespec.write_report(
            engine, row["note"], dataclasses.replace(template, sections=()), id=row["id"]
        ).as_json()
    except edgespec.InputError as error:
        return {"id": row["id"], "error": str(error)}


def _comparable(value: Any) -> Any:
    """Case and accents don't count, and "fifty two" is 52."""
    if not isinstance(value, str):
        return value
    words = Words(value)
    spoken = [numeral for numeral in find_numerals(words) if numeral.span == (0, len(words))]
    return format_number(spoken[0].value) if spoken else fold(value)


def judge(template: Template, row: Row, report: Row) -> Iterator[Verdict]:
    """A note that was refused counts as an empty record with no flags."""
    record, flags = report.get("record", {}), [flag["field"] for flag in report.get("flags", ())]
    for key, wanted in row.get("record", {}).items():
        if key != FINDINGS:
            yield Verdict(
                "fields", record.get(key), wanted, _comparable(record.get(key)) == _comparable(wanted), key in flags
            )
        elif template.findings:
            yield from _judge_findings(template.findings.key, wanted, record.get(FINDINGS, []), flags)
    for column, key in (("label_body_part", "body_part"), ("label_event_title", "event")):
        if column in row:
            yield Verdict(
                key, record.get(key), row[column], _agrees(key, row[column], record.get(key) or ""), key in flags
            )
    parts = [record, *(part["record"] for part in report.get("parts", ()))]
    found = [" ".join(filter(None, (one["name"], one.get("part")))) for part in parts for one in part.get(FINDINGS, ())]
    flagged = any(flag.startswith(FINDINGS) for flag in flags)
    if faults := row.get("label_faults"):
        # Nested labels, such as "pressure fault; fault", are one fault, which its last word names.
        for last in dict.fromkeys(fault.split()[-1] for fault in faults.split("; ")):
            yield Verdict("faults", found, last, fold(last) in fold(" ".join(found)), flagged)
    if label := row.get("label_fault_type"):
        told = [*found, *(action["quote"] for action in record.get(ACTIONS, ())), record.get("parts_needed") or ""]
        yield Verdict("faults", told, label, _agrees("fault_type", label, "".join(told)), flagged)


def _agrees(table: str, label: str, value: str) -> bool:
    wanted = next((pattern for key, pattern in LABELS[table].items() if re.search(key, label, re.I)), None)
    return wanted is not None and bool(re.search(wanted, value, re.I))


def _judge_findings(key: str, wanted: list[Row], got: list[Row], flags: list[str]) -> Iterator[Verdict]:
    def is_same_thing(label: Row, finding: Row) -> bool:
        is_named = label[key] != OTHER or fold(label.get("name", "")) in fold(finding["name"])
        return bool(label[key] == finding[key] and is_named)

    def told(finding: Row | None) -> Any:
        return finding and (finding[key], finding["status"], finding["count"], finding.get("name"))

    missing, partners = list(wanted), dict[int, Row]()
    for values in (("status", "count"), ()):  # whole matches first
        for index, finding in enumerate(got):
            alike = [
                one for one in missing if is_same_thing(one, finding) and all(one[at] == finding[at] for at in values)
            ]
            if alike and index not in partners:
                partners[index] = missing.pop(missing.index(alike[0]))
    for index, finding in enumerate(got):
        label = partners.get(index)
        flagged = any(flag.startswith(f"{FINDINGS}.{index}.") and not flag.endswith("threshold") for flag in flags)
        yield Verdict(
            FINDINGS, told(finding), told(label), bool(label and told(label)[1:3] == told(finding)[1:3]), flagged
        )
    yield from (Verdict(FINDINGS, None, told(label), False, FINDINGS in flags) for label in missing)


def tally(template: Template, rows: list[Row], reports: Mapping[Any, Row]) -> Counter[str]:
    """Each wrong value is also printed."""
    counts = Counter[str]()
    for row in rows:
        report = reports.get(row["id"], {})
        is_flagged = any(part.get("flags") for part in (report, *report.get("parts", ())))
        counts.update({"notes": 1, "reports" if "record" in report else "refused": 1, "flagged": is_flagged})
        for verdict in judge(template, row, report):
            outcome = "right" if verdict.right else "wrong"
            counts.update({outcome: 1, f"flagged {outcome}": verdict.flagged})
            counts.update({verdict.kind: 1, f"{verdict.kind} right": verdict.right})
            if verdict.kind == FINDINGS:
                given, wanted = verdict.got is not None, verdict.wanted is not None
                counts.update({"given": given, "wanted": wanted, "found": given and wanted})
            if not verdict.right:
                mark = "flagged" if verdict.flagged else "UNFLAGGED"
                click.echo(f"{row['id']} {verdict.kind}: {verdict.got}, not {verdict.wanted} ({mark})", err=True)
    return counts


def summary(counts: Counter[str]) -> str:
    shares = {
        "notes refused": ("refused", "notes"),
        "reports with a flag": ("flagged", "reports"),
        **{f"{kind} right": (f"{kind} right", kind) for kind in ("fields", "body_part", "event", "faults")},
        "things found": ("found", "wanted"),
        "wrong values flagged": ("flagged wrong", "wrong"),
        "right values flagged": ("flagged right", "right"),
    }
    lines = [
        f"{name:22}{counts[part]:d} of {counts[whole]:d} ({counts[part] / counts[whole]:.1%})"
        for name, (part, whole) in shares.items()
        if counts[whole]
    ]
    if listed := counts["given"] + counts["wanted"]:
        lines.append(f"{'findings F1':22}{2 * counts[f'{FINDINGS} right'] / listed:.3f}")
    return "\n".join(lines)


@click.command(help=__doc__)
@click.argument("notes", type=click.Path(exists=True, path_type=Path))
@click.option("--template", "name", default=DEFAULT_TEMPLATE, metavar="NAME|FILE")
@click.option("-m", "--model", default=DEFAULT_MODEL)
@click.option("--threads", type=int)
@click.option("--rows", default="::", metavar="START:STOP:STEP", help="A slice of the rows, such as 1::2.")
@click.option("--save", type=click.File("w", "utf-8"), help="Keep the reports, as JSON Lines.")
@click.option("--saved", type=click.File("r", "utf-8"), help="Score these reports, and run no model.")
def main(
    notes: Path, name: str, model: str, threads: int | None, rows: str, save: IO[str] | None, saved: IO[str] | None
) -> None:
    template = load_template(name)
    chosen = labelled_rows(notes)[slice(*(int(end) if end else None for end in rows.split(":")))]
    reports = {line["id"]: line for line in map(json.loads, saved or ())}
    if not saved:
        with edgespec.load(model, draft="none", threads=threads) as engine:
            for row in chosen:
                reports[row["id"]] = written(engine, row, template)
                if save:
                    print(json.dumps(reports[row["id"]]), file=save, flush=True)
    click.echo(summary(tally(template, chosen, reports)))


if __name__ == "__main__":
    main()
