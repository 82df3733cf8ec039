"""Fuzz one of edgespec's own parsers. It needs `pip install atheris`.

A parser may accept its input or raise an EdgespecError. Anything else is a finding, and so is an input that takes over
ten seconds or 3 GB. The first finding ends the run, and is kept in the current folder.
"""

import contextlib
import gc
import importlib
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from types import FunctionType

import click
from targets import TARGETS

from edgespec.errors import EdgespecError

# These parsers' branches guide the search.
_GUIDES = ("edgespec", "tomllib")


@click.command(help=__doc__)
@click.argument("target", type=click.Choice(TARGETS))
@click.option("--seconds", type=click.IntRange(0), default=120, help="With 0, only the seeds are parsed.")
@click.option("--replay", type=click.Path(exists=True, path_type=Path), help="Parse this finding instead.")
def main(target: str, seconds: int, replay: Path | None) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        parse, seeds = TARGETS[target](Path(folder))
        (corpus := Path(folder, "corpus")).mkdir()
        for number, seed in enumerate([replay.read_bytes()] if replay else seeds):
            parse(seed)  # a seed that is refused would leave the search at the door
            (corpus / str(number)).write_bytes(seed)
            click.echo(f"{target}: input {number} is accepted")
        if replay or not seconds:
            return

        def one_input(data: bytes) -> None:
            with contextlib.suppress(EdgespecError):
                parse(data)

        atheris = importlib.import_module("atheris")
        for found in gc.get_objects():  # its import hook misses the modules of an editable install
            if type(found) is FunctionType and str(found.__module__).startswith(_GUIDES):
                atheris.instrument_func(found)
        limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=3000"]
        atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={target}-", *limits], one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
