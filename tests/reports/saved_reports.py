"""Reports to save, made without a model. Run as a program, it saves until it is killed or the disk is full."""

import itertools
import resource
import signal
import sys
from pathlib import Path

from edgespec.errors import EdgespecError
from edgespec.reports.report import Report
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.store import ReportStore
from edgespec.reports.template_file import load_template

TEMPLATE = load_template("incident")


def report_of(note):
    record = dict.fromkeys(field.key for field in TEMPLATE.fields) | {"findings": [], "not_checked": []}
    return StoredReport.new(Report(None, note, TEMPLATE, record, {}, [], {}))


def save(home, note):
    return ReportStore.of_home(home).save(report_of(note))


def notes(home):
    """Oldest first."""
    return [stored.report.note for stored in ReportStore.of_home(home).all()]


if __name__ == "__main__":
    if sys.argv[2:]:  # no file may grow past this, as on a full disk
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
    try:
        for number in itertools.count():
            print(save(Path(sys.argv[1]), f"{number} " * 900).report.note.split()[0], flush=True)
    except EdgespecError as error:
        sys.exit(str(error))
