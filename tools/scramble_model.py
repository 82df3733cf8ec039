"""Copy a GGUF file with its matrices' rows shuffled: a drafter that costs as much as before and guesses nothing."""

import shutil
from pathlib import Path

import click
import gguf
import numpy as np


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("copy", type=click.Path(dir_okay=False, path_type=Path))
def main(model: Path, copy: Path) -> None:
    shutil.copyfile(model, copy)
    random = np.random.default_rng(0)
    for tensor in gguf.GGUFReader(copy, "r+").tensors:
        if tensor.data.ndim == 2:
            tensor.data[:] = random.permutation(tensor.data)


if __name__ == "__main__":
    main()
