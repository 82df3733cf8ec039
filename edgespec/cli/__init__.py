"""The `edgespec` command. Text goes to standard output, and everything else to standard error."""

import contextlib
import io
import logging
import os
import sys
from collections.abc import Sequence

import click

from edgespec.cli.bench import bench
from edgespec.cli.bundle import bundle
from edgespec.cli.defaults import configured_defaults
from edgespec.cli.doctor import doctor
from edgespec.cli.memory import memory
from edgespec.cli.models import list_models, pull, rm
from edgespec.cli.pair import pair
from edgespec.cli.records import records
from edgespec.cli.redact import redact
from edgespec.cli.report import report
from edgespec.cli.run import run
from edgespec.cli.serve import serve
from edgespec.cli.train import train
from edgespec.cli.write import write
from edgespec.errors import EdgespecError, InputError
from edgespec.system.packages import needing_packages

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130


@click.group(
    commands=[
        *(report, records, write, redact, run, serve),
        *(pull, list_models, rm, pair, train, memory, bundle, bench, doctor),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="edgespec")
@click.pass_context
def edgespec(context: click.Context) -> None:
    """Run a language model quickly on a small CPU, with exactly the verifier's output."""
    context.default_map = configured_defaults(context)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"edgespec: {record.getMessage()}", err=True)


def main(arguments: Sequence[str] | None = None) -> int:
    # numpy does no matrix products for us, and starting its BLAS threads delays the first token.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("edgespec").handlers = [_Notices()]
    _set_encodings()
    try:
        with needing_packages("this command"):
            # On Windows, click would expand the ~, * and %NAME% of a note.
            return edgespec.main(arguments, "edgespec", standalone_mode=False, windows_expand_args=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BAD_INPUT
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except EdgespecError as error:
        return _fail(str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
    except OSError as error:
        _drop_unwritable_output()
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause, FAILED)
    except MemoryError:
        return _fail("out of memory", FAILED)
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED


def _set_encodings() -> None:
    # Redirected on Windows, a stream has the ANSI code page, which can't hold most of Unicode.
    encoding = "utf-8" if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            with contextlib.suppress(io.UnsupportedOperation):  # it has been read from already
                stream.reconfigure(encoding=encoding, errors="replace" if stream.errors == "strict" else stream.errors)


def _drop_unwritable_output() -> None:
    """Or Python would try it again at exit, print a second error, and change the exit status."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            sys.stdout.close()


def _fail(message: str, status: int) -> int:
    print(f"edgespec: {' '.join(message.splitlines())}", file=sys.stderr)
    return status
