"""Reports to save, made without a model. Run as a program, it saves until it is killed or the disk is full."""

import itertools
import resource
import signal
import sys
from pathlib import Path

from edgespec.errors import EdgespecError
from edgespec.reports.report import Report
from edgespec.server.field.content import Content
from edgespec.server.field.store import ReportStore
from edgespec.server.service import served_templates

SERVED = served_templates(["incident"])["incident"]


def content_of(note):
    record = dict.fromkeys(field.key for field in SERVED.template.fields) | {"findings": [], "not_checked": []}
    return Content.new(Report(None, note, SERVED.template, record, {}, [], {}))


def save(home, note):
    ReportStore(home).save(content := content_of(note), SERVED, 0)
    return content


def notes(home):
    """Oldest first."""
    return [saved.content.note for saved in reversed(ReportStore(home).all())]


if __name__ == "__main__":
    if sys.argv[2:]:  # no file may grow past this, as on a full disk
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
    try:
        for number in itertools.count():
            print(save(Path(sys.argv[1]), f"{number} " * 900).note.split()[0], flush=True)
    except EdgespecError as error:
        sys.exit(str(error))
