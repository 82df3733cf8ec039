"""Score `edgespec report --json` against labelled notes.

edgespec report --input NOTES.jsonl --json | python tools/score_reports.py NOTES.jsonl
"""

import json
import sys
from pathlib import Path

import click
from report_scoring import Tally, judge, stray_numbers

from edgespec.reports.report import Flag, Report
from edgespec.reports.template import FINDINGS
from edgespec.reports.template_file import DEFAULT_TEMPLATE, load_template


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
