"""Run the back end's tests on the oldest llama-cpp-python that edgespec supports, built as for a phone."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
from building import CHECKOUT, LLAMA, bare_llama, requirements, run

_TESTS = ("backend_contract", "exact_logits", "model_kinds", "families", "engine", "packed_copies", "embedding")


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.option("--folder", type=click.Path(file_okay=False, path_type=Path), default=CHECKOUT / "build/oldest-llama")
@click.argument("pytest_arguments", nargs=-1)
def main(folder: Path, pytest_arguments: tuple[str, ...]) -> None:
    (oldest,) = re.findall(r">=([\d.]+)", requirements(LLAMA)[0])
    site = bare_llama(oldest, folder.absolute())
    variables = {"PYTHONPATH": str(site)}
    found = run(sys.executable, "-c", "import llama_cpp; print(llama_cpp.__version__)", variables=variables).strip()
    if found != oldest:
        raise click.ClickException(f"the tests would run on {LLAMA} {found}, not {oldest}")
    click.echo(f"Testing on {LLAMA} {found}.", err=True)
    chosen = pytest_arguments or [f"tests/test_{name}.py" for name in _TESTS]
    command = [sys.executable, "-m", "pytest", "-q", *chosen]
    sys.exit(subprocess.run(command, cwd=CHECKOUT, env=os.environ | variables).returncode)


if __name__ == "__main__":
    main()
