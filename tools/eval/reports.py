"""Score `edgespec report --json` against labelled notes.

edgespec report --input NOTES.jsonl --json | python tools/eval/reports.py NOTES.jsonl
"""

import dataclasses
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from edgespec.reports.language.dates import find_dates
from edgespec.reports.language.numerals import find_numerals, format_number
from edgespec.reports.language.words import Words, fold
from edgespec.reports.report import Flag, Report
from edgespec.reports.template import FINDINGS, Template
from edgespec.reports.template_file import DEFAULT_TEMPLATE, load_template

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Verdict:
    """On one value: a field, or a finding's (thing, status, count)."""

    path: str
    got: Any
    wanted: Any
    flagged: bool

    @property
    def right(self) -> bool:
        return bool(_comparable(self.got) == _comparable(self.wanted))


def _comparable(value: Any) -> Any:
    """Case and accents don't count, and "fifty two" is 52."""
    if not isinstance(value, str):
        return value
    words = Words(value)
    spoken = [numeral for numeral in find_numerals(words) if numeral.span == (0, len(words))]
    return format_number(spoken[0].value) if spoken else fold(value)


def judge(template: Template, wanted: Record, got: Record, flags: Sequence[str]) -> Iterator[Verdict]:
    for key, value in wanted.items():
        if key != FINDINGS:
            yield Verdict(key, got[key], value, key in flags)
    if not template.findings or FINDINGS not in wanted:
        return
    key = template.findings.key
    missing, found = ([(one[key], one["status"], one["count"]) for one in record[FINDINGS]] for record in (wanted, got))
    partners = {}
    for parts in (3, 1):  # whole matches first, then the same thing with another status or count
        for index, finding in enumerate(found):
            partner = next((one for one in missing if one[:parts] == finding[:parts]), None)
            if partner and index not in partners:
                partners[index] = missing.pop(missing.index(partner))
    for index, finding in enumerate(found):
        path = f"{FINDINGS}.{index}"
        yield Verdict(path, finding, partners.get(index), any(flag.startswith(f"{path}.") for flag in flags))
    for finding in missing:
        yield Verdict(FINDINGS, None, finding, FINDINGS in flags)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, verdicts: Iterable[Verdict]) -> None:
        """One note's."""
        counts, whole = self.counts, True
        for verdict in verdicts:
            outcome = "right" if verdict.right else "wrong"
            counts.update([outcome, f"flagged {outcome}"][: 1 + verdict.flagged])
            if verdict.path.startswith(FINDINGS):
                counts["findings given"] += verdict.got is not None
                counts["findings wanted"] += verdict.wanted is not None
                counts["findings right"] += verdict.right
            else:
                counts.update(["fields", "fields right"][: 1 + verdict.right])
            whole &= verdict.right
        counts.update(["notes", "notes right"][: 1 + whole])

    def summary(self) -> str:
        counts = self.counts

        def share(part: str, whole: str) -> str:
            return f"{counts[part]} of {counts[whole]}" + (
                f" ({counts[part] / counts[whole]:.1%})" if counts[whole] else ""
            )

        listed = counts["findings given"] + counts["findings wanted"]
        return "\n".join(
            [
                f"fields right          {share('fields right', 'fields')}",
                f"findings F1           {2 * counts['findings right'] / listed:.3f}" if listed else "no findings",
                f"wrong values flagged  {share('flagged wrong', 'wrong')}",
                f"right values flagged  {share('flagged right', 'right')}",
                f"records wholly right  {share('notes right', 'notes')}",
            ]
        )


def stray_numbers(report: Report) -> set[float]:
    """Those in a report's text that aren't in its note or template, and weren't worked out from them."""

    def numbers(text: str) -> set[float]:
        return {float(digits) for digits in re.findall(r"\d+(?:\.\d+)?", text)}

    words, template = Words(report.note), report.template
    allowed = numbers(f"{report.note} {dataclasses.replace(template, digest='')}")
    allowed |= {abs(numeral.value) for numeral in find_numerals(words)}
    for dated in find_dates(words, template.date_order):
        allowed |= numbers(f"{dated.date} {dated.swapped}")
    total = report.record.get(template.findings.share_of or "") if template.findings else None
    counts = allowed & {entry["count"] for entry in report.record.get(FINDINGS, ())}
    allowed |= {round(100 * count / total, 1) for count in counts} if total else set()
    return numbers(report.text) - allowed - {len(report.flags)}


@click.command(help=__doc__)
@click.argument("labelled", type=click.Path(exists=True, path_type=Path))
@click.option("--template", "name", default=DEFAULT_TEMPLATE, metavar="NAME|FILE")
def main(labelled: Path, name: str) -> None:
    template, tally, strays = load_template(name), Tally(), 0
    reports = {line["id"]: line for line in map(json.loads, sys.stdin)}
    for row in map(json.loads, labelled.read_text("utf-8").splitlines()):
        line = reports.get(row["id"], {})
        # A note that was refused or skipped counts as an empty record with no flags.
        record = line.get("record") or dict.fromkeys(row["record"]) | {FINDINGS: []}
        flags = [Flag(**flag) for flag in line.get("flags", ())]
        verdicts = list(judge(template, row["record"], record, [flag.field for flag in flags]))
        tally.add(verdicts)
        for verdict in (verdict for verdict in verdicts if not verdict.right):
            mark = "flagged" if verdict.flagged else "UNFLAGGED"
            click.echo(f"{row['id']} {verdict.path}: {verdict.got}, not {verdict.wanted} ({mark})", err=True)
        if "record" in line:
            report = Report(row["id"], row["note"], template, record, line["evidence"], flags, line["prose"])
            strays += len(stray_numbers(report))
    click.echo(f"{tally.summary()}\nstray numbers         {strays}")


if __name__ == "__main__":
    main()
