"""This process's memory, as Linux reports it."""

from pathlib import Path


def megabytes(field: str) -> float:
    """`field` is a line of /proc/self/status, such as VmRSS."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) * 1024 / 1e6
