"""A stand-in for the model. Run as a program, it is `edgespec` with the stand-in, and hangs on a note "hang"."""

import sys
import time

from edgespec import InputError
from edgespec.reports.report import Flag, Report


def write_report(engine, note, template, *, id=None, given=None):
    if note == "a poem":
        raise InputError("the note is not about the subject")
    record = dict.fromkeys(field.key for field in template.fields)
    record |= {key: str(cell) for key, (_, cell) in (given or {}).items()}
    flags = [Flag("block", "unsure")] if "?" in note else []
    return Report(id, note, template, record, {}, flags, {"summary": f"Dates are {template.date_order}."})


def write_or_hang(engine, note, *rest, **options):
    if note == "hang":
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(60)
    return write_report(engine, note, *rest, **options)


if __name__ == "__main__":
    from edgespec.cli import main
    from edgespec.reports import writer

    writer.write_report = write_or_hang
    sys.exit(main())
