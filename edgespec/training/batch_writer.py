"""Writing many conversations at once on a GPU, in passes of one fixed shape.

A script keeps one slot of the cache while it runs, so whatever a request shares with the slot's last text is not read
again. Each pass has a row for every slot, and some spare rows that read prompts ahead.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention

from edgespec.training.author import CONTEXT, MIN_P, Script
from edgespec.training.device import DEVICE, DTYPE, ON_GPU, free_bytes, fused
from edgespec.training.verifier import Verifier

_MOST_SLOTS = 1024


def _attend_cache_plainly(queries: Tensor, cache: Tensor, slots: Tensor, positions: Tensor) -> Tensor:
    """What the Triton kernel computes, so that the rest can be tested on a CPU."""
    rows = []
    for query, slot, position in zip(queries, slots.tolist(), positions.tolist(), strict=True):
        keys, values = cache[slot, None, :, : position + 1].chunk(2, 1)
        rows.append(scaled_dot_product_attention(query.view(1, keys.shape[1], -1, keys.shape[3]), keys, values))
    return torch.cat(rows).flatten(1)


if ON_GPU:
    from edgespec.training.cache_kernel import attend_cache
else:
    attend_cache = _attend_cache_plainly


@fused
def _sample(logits: Tensor, temperatures: Tensor) -> Tensor:
    scores = (logits.float() - logits.amax(1, keepdim=True)) / temperatures[:, None].clamp(min=1e-6)
    noise = -torch.log(-torch.log(torch.rand_like(scores).clamp(1e-10, 1 - 1e-7)))
    return torch.where(scores > math.log(MIN_P), scores + noise, -torch.inf).argmax(1)


class BatchWriter:
    """`ends` are the tokens that end a reply. A GPU that can holds the cache in 8 bits."""

    def __init__(self, verifier: Verifier, ends: Sequence[int], slots: int = _MOST_SLOTS) -> None:
        self._verifier, self._ends = verifier, np.array(ends)
        kind = torch.float8_e4m3fn if ON_GPU and torch.cuda.get_device_capability() >= (8, 9) else DTYPE
        shape = (2 * verifier.kv_heads, CONTEXT, verifier.dim)
        if free := free_bytes():
            room = int(0.88 * free) // (len(verifier.layers) * math.prod(shape) * kind.itemsize)
            slots = max(1, min(slots, room - room % 64 or room))
        self._slots = slots
        # One more slot takes the writes of idle rows.
        self._cache = [torch.zeros(slots + 1, *shape, dtype=kind, device=DEVICE) for _ in verifier.layers]
        self._rows = torch.zeros(3, slots + slots // 2, dtype=torch.int64, device=DEVICE)  # token, slot, position
        self._temperatures = torch.zeros(slots, device=DEVICE)
        self._pass = _recorded(self._compute) if ON_GPU else self._compute

        self._text = np.zeros((slots, CONTEXT), np.int64)
        self._fed, self._known, self._start, self._stop = np.zeros((4, slots), np.int64)
        self._heat = np.zeros(slots, np.float32)
        self._active = np.zeros(slots, bool)
        self._scripts: dict[int, Script] = {}

    def run(self, scripts: Iterator[Script]) -> Iterator[None]:
        """Yields after each pass."""
        waiting = list(range(self._slots))
        while waiting or self._active.any():
            sampling = self._plan()
            picks = self._pass() if self._active.any() else None
            for slot in waiting:  # On a GPU, this work hides behind the pass.
                self._advance(slot, scripts)
            waiting = [] if picks is None else self._append(sampling, picks.cpu().numpy()[sampling])
            yield

    def _compute(self) -> Tensor:
        tokens, slots, positions = self._rows

        def attend(layer: int, queries: Tensor, keys_values: Tensor) -> Tensor:
            cache = self._cache[layer]
            cells = keys_values.clamp(-448, 448).to(cache.dtype).contiguous()
            cache.view(torch.int64)[slots, :, positions] = cells.view(torch.int64)
            return attend_cache(queries, cache, slots, positions)

        state, _ = self._verifier(tokens, positions, attend)
        return _sample(linear(state[: self._slots].to(DTYPE), self._verifier.output), self._temperatures)

    def _plan(self) -> NDArray[np.int64]:
        """Lay out the next pass, and return the slots whose row is their last known token."""
        rows = np.zeros(self._rows.shape, np.int64)
        rows[1] = free = self._slots
        for slot in np.flatnonzero(self._active & (self._known - self._fed > 1)):
            fed = self._fed[slot]
            count = min(self._known[slot] - fed - 1, rows.shape[1] - free)
            if not count:
                break
            ahead = rows[:, free : free + count]
            ahead[0], ahead[1], ahead[2] = self._text[slot, fed : fed + count], slot, np.arange(fed, fed + count)
            self._fed[slot] += count
            free += count
        live: NDArray[np.int64] = np.flatnonzero(self._active)
        rows[:, live] = self._text[live, self._fed[live]], live, self._fed[live]
        self._fed[live] += 1
        self._rows.copy_(torch.from_numpy(rows))
        self._temperatures.copy_(torch.from_numpy(self._heat))
        return np.extract(self._fed[live] == self._known[live], live)

    def _append(self, slots: NDArray[np.int64], picks: NDArray[np.int64]) -> list[int]:
        """Add each pick to its slot's text, and return the slots whose reply is over."""
        self._text[slots, self._known[slots]] = picks
        self._known[slots] += 1
        over = slots[np.isin(picks, self._ends) | (self._known[slots] >= self._stop[slots])]
        self._active[over] = False
        return list(over.tolist())

    def _advance(self, slot: int, scripts: Iterator[Script]) -> None:
        """Hand over the slot's reply and take its next request. A prompt that fills the context ends its script."""
        request = None
        if slot in self._scripts:
            try:
                request = self._scripts[slot].send(self._text[slot, self._start[slot] : self._known[slot]].tolist())
            except StopIteration:
                del self._scripts[slot]
        while request is None or len(request.prompt) >= CONTEXT:
            script = next(scripts, None)
            if script is None:
                return
            self._scripts[slot], request = script, next(script, None)
        prompt = np.array(request.prompt)
        reusable = min(self._fed[slot], len(prompt) - 1)
        changed = np.flatnonzero(self._text[slot, :reusable] != prompt[:reusable])
        self._fed[slot] = changed[0] if len(changed) else reusable
        self._text[slot, : len(prompt)] = prompt
        self._start[slot] = self._known[slot] = len(prompt)
        self._stop[slot] = min(len(prompt) + request.limit, CONTEXT)
        self._heat[slot], self._active[slot] = request.temperature, True


def _recorded(compute: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """`compute` as a CUDA graph."""
    for _ in range(2):
        compute()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compute()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay
