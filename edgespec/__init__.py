"""Speculative decoding for small CPUs, with exactly the verifier's output."""

import importlib
from typing import TYPE_CHECKING, Any

from edgespec.errors import EdgespecError, InputError

if TYPE_CHECKING:
    from edgespec.cancellation import Cancelled
    from edgespec.engine import Engine
    from edgespec.loading import load
    from edgespec.redaction import Redaction, redact
    from edgespec.reply import Reply, Stats
    from edgespec.reports.report import Report
    from edgespec.reports.writer import write_report

__all__ = [
    "Cancelled", "EdgespecError", "Engine", "InputError", "Redaction", "Reply", "Report", "Stats",
    "load", "redact", "write_report",
]  # fmt: skip

# Imported on first use, so that commands which run no model don't wait for numpy and llama.cpp.
_MODULES = {
    "Cancelled": "cancellation",
    "Engine": "engine",
    "load": "loading",
    "Reply": "reply",
    "Stats": "reply",
    "write_report": "reports.writer",
    "Report": "reports.report",
    "redact": "redaction",
    "Redaction": "redaction",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'edgespec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"edgespec.{_MODULES[name]}"), name)
