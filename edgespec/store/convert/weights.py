"""The tensors that an architecture expects of a checkpoint, and checking those that it has."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgespec.errors import InputError
from edgespec.formats.checkpoint import StoredTensor

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
Values = NDArray[np.float32]


class Weight(NamedTuple):
    name: str  # in a GGUF file
    source: str  # in the checkpoint
    shape: tuple[int, ...]  # in the checkpoint
    # From the checkpoint's values to the GGUF file's. It is given a few whole heads, or whole experts, at a time.
    arrange: Callable[[Values], Values] | None = None
    arranged_shape: tuple[int, ...] | None = None  # if it is another
    optional: bool = False

    def in_layer(self, layer: int) -> "Weight":
        return self._replace(name=f"blk.{layer}.{self.name}", source=f"model.layers.{layer}.{self.source}")


@contextmanager
def converting(name: str) -> Iterator[None]:
    """Name the model in whatever is wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"can't convert {name}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"can't convert {name}: its config or tokenizer files are malformed ({error!r})") from error


def checked_weights(weights: Iterable[Weight], stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
    """The tensors to convert. One left over would be arithmetic that the result silently lacks."""
    shapes = {one.source: one.shape for one in weights if one.source in stored or not one.optional}
    for name, shape in shapes.items():
        if name not in stored:
            raise InputError(f"its weights lack {name}")
        if stored[name].shape != shape:
            raise InputError(f"{name} is {stored[name].shape}, but config.json implies {shape}")
    for name in stored:
        # A tied head may be saved as a copy, and old checkpoints saved rope's table.
        if name not in shapes and name != HEAD and not name.endswith("rotary_emb.inv_freq"):
            raise InputError(f"its weights include {name!r}, which its architecture has no place for")
    return {name: stored[name] for name in shapes}


def finite_rows(tensor: StoredTensor, first_row: int = 0, last_row: int | None = None) -> Values:
    values = tensor.read(first_row, last_row)
    if not np.isfinite(values).all():
        raise InputError(f"{tensor.name} holds values that are not finite")
    return values
