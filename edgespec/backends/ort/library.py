"""ONNX Runtime, with its telemetry and logging off, and its failures as single lines."""

import contextlib
import importlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgespec.errors import EdgespecError

# Official builds report to their maker unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ort: Any = importlib.import_module("onnxruntime")
_FATAL_ONLY = 4
ort.disable_telemetry_events()
ort.set_default_logger_severity(_FATAL_ONLY)

BUILD = f"onnxruntime {ort.__version__}"
CPU = "CPUExecutionProvider"
_PREAMBLE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(?:cc|cpp|h):\d+ (?:[^(]*\([^)]*\)(?: const)? )?")
_LONGEST_CAUSE = 300


@contextlib.contextmanager
def failing_as(kind: type[EdgespecError], what: str) -> Iterator[None]:
    try:
        yield
    except (EdgespecError, MemoryError):
        raise
    except Exception as error:  # the runtime's own errors have no base class but this one
        cause = _PREAMBLE.sub("", " ".join(str(error).split())) or type(error).__name__
        raise kind(f"{what}: {cause[:_LONGEST_CAUSE]}") from error


def session_options(threads: int, weights_folder: Path | None = None) -> Any:
    """`weights_folder` is for a graph that is given as bytes."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it would plan again, and keep the plan, for every new shape
    # Threads spin between a pass's nodes, but not after it, when the other model needs the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if weights_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
    return options


def new_session(graph: Path | bytes, options: Any, providers: list[Any] | None) -> Any:
    # Left on, the fallback answers any error by moving to the CPU.
    return ort.InferenceSession(graph, options, providers=providers, enable_fallback=False)
