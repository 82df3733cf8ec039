"""Measure how `edgespec records export` and `merge` scale: CPU-seconds and peak memory, for two sizes of home.

The reports are invented and made without a model. Each has four findings, an action, a flag and three other columns,
and one in ten has a correction. Unix only.
"""

import dataclasses
import datetime
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import click

JOBS = ("jsonl", "csv", "xlsx", "md", "html", "docx", "pdf", "merge-home", "merge-jsonl", "merge-csv", "merge-xlsx")


def fill(home: Path, count: int) -> None:
    from edgespec.reports.alerts import settle
    from edgespec.reports.drafting.facts import plain_sentences
    from edgespec.reports.record import Flag, new_finding
    from edgespec.reports.report import Report
    from edgespec.reports.stored.report import StoredReport, timestamp
    from edgespec.reports.stored.store import ReportStore
    from edgespec.reports.template_file import load_template

    template, dice = load_template("pest-scouting"), random.Random(0)

    def report(number: int) -> StoredReport:
        assert template.findings
        day, block = datetime.date(2026, 4, 1) + datetime.timedelta(dice.randrange(150)), str(dice.randint(1, 40))
        record = dict.fromkeys(field.key for field in template.fields)
        record |= {"date": str(day), "block": block, "variety": "Merlot", "vines_checked": 20}
        evidence, found = {"date": str(day), "block": f"blk {block}", "vines_checked": "20 vines"}, []
        for index, pest in enumerate(dice.sample(sorted(template.findings.choices), 4)):
            amount, unit = dice.randint(1, 19), dice.choice(["vines", "per leaf"])
            found.append(new_finding(template.findings, pest, pest, "present", count=amount, unit=unit))
            evidence[f"findings.{index}.count"] = f"{pest} at {amount} {unit}"
        action = {"quote": "sprayed sulfur at 5 lb/acre", "rate": "5 lb/acre", "interval": None}
        whole = record | {"findings": found, "not_checked": [], "actions": [action], "other_remarks": []}
        flags = settle(template, whole, [Flag("variety", "the note could also mean Malbec")])
        note = ". ".join([*evidence.values(), "Merlot", "sprayed sulfur at 5 lb/acre"])
        made = Report(
            f"v{number}", note, template, whole, evidence, flags, {"summary": plain_sentences(template, whole)}
        )
        columns = {"work order": f"WO-{number}", "latitude": round(38 + dice.random(), 5), "photo": f"{number}.jpg"}
        stored = StoredReport.of(dataclasses.replace(StoredReport.new(made).reading, columns=columns))
        return stored if number % 10 else stored.corrected({(0, "vines_checked"): 25}, timestamp(), "office")

    ReportStore.of_home(home).merge(map(report, range(count)))


def measured(home: Path, *arguments: object) -> tuple[float, float]:
    """CPU-seconds and megabytes of a whole command."""
    command = [sys.executable, "-m", "edgespec", "records", *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, env=os.environ | {"EDGESPEC_HOME": str(home)}, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if status:
            raise click.ClickException(output.read().decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def run(job: str, folder: Path) -> tuple[float, float]:
    home, form = folder / "home", job.removeprefix("merge-")
    file = folder / f"all.{form}"
    if job == form:
        return measured(home, "export", "--out", file, "--overwrite")
    if form != "home" and not file.exists():
        run(form, folder)
    return measured(folder / job, "merge", home if form == "home" else file)


@click.command(help=__doc__)
@click.option("--sizes", nargs=2, type=int, default=(1000, 10_000), show_default=True)
@click.argument("jobs", nargs=-1, type=click.Choice(JOBS))
def main(sizes: tuple[int, int], jobs: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in sizes]
        for folder, size in zip(folders, sizes, strict=True):
            # In another process, since a child's peak memory starts from its parent's.
            (filling := multiprocessing.Process(target=fill, args=(folder / "home", size))).start()
            filling.join()
        click.echo(f"{'':12}{sizes[0]:>8,} {sizes[1]:>8,}    ratio  peak MB")
        for job in jobs or JOBS:
            (few, _), (many, megabytes) = (run(job, folder) for folder in folders)
            click.echo(f"{job:12}{few:7.1f}s {many:7.1f}s {many / few:8.1f} {megabytes:8.0f}")


if __name__ == "__main__":
    main()
