"""A stand-in for the model. Run as a program, it is `edgespec` with the stand-in, and hangs on a note "hang".

It reads "20 vines checked", "thrips on 3 vines", "no botrytis", "sprayed ..." and "block 3: ..." for each part.
"""

import re
import sys
import time

from edgespec import InputError
from edgespec.reports.alerts import choice_named, settle
from edgespec.reports.extraction.given import given_values
from edgespec.reports.record import new_finding
from edgespec.reports.report import Flag, Part, Report


def part_of(text, template, given):
    known = given_values(template, given)
    record = dict.fromkeys(field.key for field in template.fields)
    if findings := template.findings:
        record |= {"findings": [], "not_checked": re.findall(r"skipped (\w+)", text)}
        for name, count, unit, absent in re.findall(r"(\w+) (?:on|at) (\d+) (vines|per leaf)|\bno (\w+)", text):
            amount = {} if absent else {"count": int(count), "unit": unit}
            choice, status = choice_named(findings, name or absent), "absent" if absent else "present"
            record["findings"].append(new_finding(findings, choice, name or absent, status, **amount))
        if sample := re.search(r"(\d+) vines checked", text):
            record[findings.share_of] = int(sample[1])
        record["actions"] = [{"quote": one, "rate": None, "interval": None} for one in re.findall(r"sprayed \w+", text)]
    record |= known.record
    return Part(
        record, known.evidence, settle(template, record, known.flags + [Flag("block", "unsure")] * ("?" in text))
    )


def write_report(engine, note, template, *, id=None, given=None, today=None, force=False):
    if note == "a poem" and not force:
        raise InputError("the note is not about the subject")
    blocks = re.findall(r"block (\w+): ([^.]*)", note)
    parts = [part_of(text, template, (given or {}) | {"block": name}) for name, text in blocks]
    top = part_of("" if parts else note, template, given or {})
    prose = {"summary": f"Dates are {template.date_order}." + f" Today is {today}." * bool(today)}
    return Report(id, note, template, top.record, top.evidence, top.flags, prose, parts)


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
