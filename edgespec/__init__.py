"""Speculative decoding for small CPUs, with exactly the verifier's output."""

import importlib

from edgespec.errors import Cancelled, EdgespecError, InputError

# Not typing's own: importing that takes a while, and the command can't yet handle Ctrl-C.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from edgespec.api import load
    from edgespec.engine.engine import Engine
    from edgespec.engine.reply import Reply
    from edgespec.engine.stats import Stats
    from edgespec.redaction import Redaction, redact
    from edgespec.reports.report import Report
    from edgespec.reports.writer import write_report
    from edgespec.reports.writeup.result import WriteUp
    from edgespec.reports.writeup.writer import write_up

__all__ = [
    "Cancelled", "EdgespecError", "Engine", "InputError", "Redaction", "Reply", "Report", "Stats", "WriteUp",
    "load", "redact", "write_report", "write_up",
]  # fmt: skip

# Imported on first use, so that commands which run no model don't wait for numpy and llama.cpp.
_MODULES = {
    "Engine": "engine.engine",
    "load": "api",
    "Reply": "engine.reply",
    "Stats": "engine.stats",
    "write_report": "reports.writer",
    "Report": "reports.report",
    "write_up": "reports.writeup.writer",
    "WriteUp": "reports.writeup.result",
    "redact": "redaction",
    "Redaction": "redaction",
}


def __getattr__(name: str) -> "Any":
    if name not in _MODULES:
        raise AttributeError(f"module 'edgespec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"edgespec.{_MODULES[name]}"), name)
