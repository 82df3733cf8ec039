"""Fuzz the parsers that edgespec has of its own. Needs `pip install atheris`.

    python tools/fuzz.py [--seconds 120] [--keep FOLDER] [TARGET...]

A parser may accept its input or raise an EdgespecError. Anything else is a finding, and so is an input that takes over
five seconds of CPU or 3 GB. The first input for each place in the code is kept in FOLDER, for `--replay FILE`.
"""

import argparse
import gc
import importlib
import logging
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FrameType, FunctionType

TARGETS = (
    "gguf",
    "safetensors",
    "onnx",
    "template",
    "table",
    "workbook",
    "note",
    "memory",
    "cache",
    "journal",
    "record",
)
_HANG_SECONDS, _MOST_BYTES = 5, 3_000_000_000
# These parsers' branches guide the search too.
_GUIDES = ("edgespec", "tomllib")


class _Hang(BaseException):
    """No parser catches this."""


def _hang(number: int, frame: FrameType | None) -> None:
    raise _Hang


def _fuzz(name: str, seconds: float, keep: Path, folder: Path) -> None:
    atheris = importlib.import_module("atheris")
    parse, seeds = _target(name, folder)
    for seed in seeds:  # a seed that is refused would leave the search at the door
        parse(seed)
    # Its import hook misses the modules of an editable install.
    for found in gc.get_objects():
        if type(found) is FunctionType and str(found.__module__).startswith(_GUIDES):
            atheris.instrument_func(found)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    from edgespec.errors import EdgespecError

    inputs, accepted, end = 0, 0, time.process_time() + seconds
    findings: set[str] = set()

    def one_input(data: bytes) -> None:
        nonlocal inputs, accepted
        inputs += 1
        signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
        try:
            parse(data)
            accepted += 1
        except EdgespecError:
            pass
        except (Exception, _Hang) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = next((frame for frame in reversed(frames) if "edgespec" in Path(frame.filename).parts), frames[-1])
            if (place := f"{name}-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}") not in findings:
                findings.add(place)
                (keep / place).write_bytes(data)
                print(f"{keep / place}: {error!r:.200}", flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if time.process_time() > end:  # libFuzzer's own limits count time spent waiting for the CPU
            new = len(list(corpus.iterdir())) - len(seeds)
            tally = f"{inputs:,} inputs, {accepted:,} accepted, {new:,} with new coverage, {len(findings)} findings"
            print(f"{name}: {tally}", flush=True)
            os._exit(bool(findings) or not new)  # with no new coverage, the search was blind

    signal.signal(signal.SIGPROF, _hang)
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    options = [
        "-timeout=86400",
        "-verbosity=0",
        "-rss_limit_mb=0",
        "-report_slow_units=9999",
        f"-artifact_prefix={keep}/{name}-",
    ]
    atheris.Setup([sys.argv[0], str(corpus), f"-max_len={2 * max(map(len, seeds)) + 200}", *options], one_input)
    atheris.Fuzz()


def _target(name: str, folder: Path) -> tuple[Callable[[bytes], object], list[bytes]]:
    import fuzz_targets

    logging.disable()
    warnings.simplefilter("ignore")
    target: fuzz_targets.Target = getattr(fuzz_targets, name)(folder)
    return target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=120, help="of CPU, for each target")
    parser.add_argument("--keep", type=Path, default=Path("build/findings"))
    parser.add_argument("--replay", type=Path)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    if options.inside:
        _fuzz(options.targets[0], options.seconds, options.keep, options.inside)
    failed = False
    for name in [options.replay.name.partition("-")[0]] if options.replay else options.targets or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            if options.replay:
                _target(name, Path(folder))[0](options.replay.read_bytes())
                continue
            options.keep.mkdir(parents=True, exist_ok=True)
            command = [sys.executable, __file__, name, "--seconds", str(options.seconds), "--keep", str(options.keep)]
            # libFuzzer never returns, so each target has a process.
            ended = subprocess.run([*command, "--inside", folder], stderr=subprocess.PIPE, text=True, errors="replace")
            if ended.returncode:
                print(ended.stderr[-1500:] if "Traceback" in ended.stderr or ended.returncode != 1 else "", end="")
                failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
