"""Running a graph whose products and attention are our operators."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import Logits, State
from edgespec.backends.config import BackendConfig
from edgespec.backends.ort.graph import Graph
from edgespec.backends.ort.graph_rewrite import SwappedGraph
from edgespec.backends.ort.library import CPU, new_session, session_options
from edgespec.backends.ort.runners import GrowingRunner, Runner, SharedBufferRunner, as_rows
from edgespec.backends.ort.signature import Layout, Signature
from edgespec.kernels.library import KernelSet, library_path
from edgespec.kernels.operators import BLOCK_CELLS, Plan, fresh_pages
from edgespec.kernels.pass_size import PassSize

_BATCH = 128  # our kernels are at full speed by this width, and a short batch makes cancelling quick


def packed_pieces(graph: Graph, swapped: SwappedGraph, kernels: KernelSet) -> Iterator[NDArray[np.uint8]]:
    """Every product's panels, one after another."""
    for product in swapped.products:
        yield from product.matrix.panels(kernels)
        graph.drop_pages()


def pack_in_memory(graph: Graph, swapped: SwappedGraph, kernels: KernelSet) -> NDArray[np.uint8]:
    panels, end = fresh_pages(sum(product.matrix.size(kernels) for product in swapped.products)), 0
    for piece in packed_pieces(graph, swapped, kernels):
        panels[end : end + len(piece)] = piece
        end += len(piece)
    return panels


class CustomOperatorRunner(Runner):
    """Its cache is an array of [cell, head * size] halves for each past input, arranged as in cache_layout.h.

    If the graph's attention isn't ours, neither is the cache, and a stock runner holds it.
    """

    batch_size = _BATCH

    def __init__(
        self,
        swapped: SwappedGraph,
        signature: Signature,
        panels: NDArray[np.uint8],
        kernels: KernelSet,
        config: BackendConfig,
    ) -> None:
        # The runtime needs no threads of its own unless large nodes are left to it.
        self._signature, self._threads = signature, config.threads if swapped.uncovered else 1
        session = self._open(swapped.model, swapped.weights_folder)
        inputs = {name: signature.inputs[name] for name in swapped.inputs}
        super().__init__(session, inputs, ())
        self._stock: Runner | None = None
        if not swapped.attentions:
            kind = SharedBufferRunner if signature.layout == Layout.SHARED else GrowingRunner
            self._stock = kind(session, inputs, signature.cache)
        self.kernels, self.inexact_reason = kernels.name, swapped.uncovered
        self.takes_trees = not swapped.uncovered
        self._attentions, self._panels, self._branched = swapped.attentions, panels, False
        self._plan = Plan(kernels, config.pool, config.threads, len(swapped.products), len(swapped.attentions))
        address, self._multiply_adds = panels.ctypes.data, 0
        for job, (matrix, first_reader, is_head) in enumerate(swapped.products):
            self._plan.set_product(job, matrix.type, (matrix.rows, matrix.columns), address, first_reader, is_head)
            address += matrix.size(kernels)
            self._multiply_adds += matrix.rows * matrix.columns

    def _open(self, model: bytes, weights_folder: Path) -> Any:
        options = session_options(self._threads, weights_folder)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # ours need the cores next
        options.register_custom_ops_library(str(library_path()))
        return new_session(model, options, [CPU])

    def _rows(self) -> list[int]:
        """The halves in a cell, for each layer's keys and then its values."""
        return [one.shape.kv_heads * one.shape.head_size for one in self._attentions for _ in range(2)]

    def pass_size(self) -> PassSize:
        return PassSize(self._panels.size, self._multiply_adds, 2 * sum(self._rows()))

    def set_threads(self, count: int) -> bool:
        self._plan.set_threads(count)
        return True

    def free_workers(self) -> None:
        self._plan.pool.stop()

    def grow(self, cells: int, length: int) -> None:
        if self._stock:
            return self._stock.grow(cells, length)
        cells, rows, kept = _whole_blocks(cells), self._rows(), self._used(length)
        memory = fresh_pages(2 * cells * sum(rows)).view(np.uint16)
        grown = [part.reshape(cells, -1) for part in np.split(memory, cells * np.cumsum(rows[:-1]))]
        for new, old in zip(grown, kept, strict=False):
            new[: len(old)] = old
        self._cache = grown
        for job, attention in enumerate(self._attentions):
            self._plan.set_attention(job, attention.shape, *(part.ctypes.data for part in grown[2 * job : 2 * job + 2]))
        return None

    def run(self, tokens: Sequence[int], start: int, parents: Sequence[int], outputs: int) -> Logits:
        self._branched = bool(parents)
        with self._plan.running(start, len(tokens), outputs, parents):
            if self._stock:
                return self._stock.run(tokens, start, parents, outputs)
            return as_rows(self._session.run(["logits"], self._feeds(tokens, start, parents, outputs))[0])

    def run_other_graph(self, model: bytes, weights_folder: Path, tokens: Sequence[int]) -> list[NDArray[Any]]:
        """Its outputs at the start of a text. Its custom nodes do this runner's jobs."""
        session, signature = self._open(model, weights_folder), self._signature
        empty = Runner(session, signature.inputs, signature.cache)
        feeds = empty._feeds(tokens, 0, (), len(tokens)) | empty._past(0)
        with self._plan.running(0, len(tokens), len(tokens), ()):
            return list(session.run(None, {value.name: feeds[value.name] for value in session.get_inputs()}))

    def keep(self, start: int, rows: Sequence[int]) -> None:
        if self._branched:
            self._plan.keep_path(rows)

    def _used(self, length: int) -> list[NDArray[np.uint16]]:
        return [array[: _whole_blocks(length)] for array in self._cache]

    def save(self, length: int) -> State:
        self._plan.erase_cache_tail(length)
        return self._stock.save(length) if self._stock else super().save(length)

    def restore(self, state: State, length: int) -> bool:
        return self._stock.restore(state, length) if self._stock else super().restore(state, length)

    def close(self) -> None:
        if self._stock:
            self._stock.close()
        super().close()
        self._plan.close()
        self._panels = np.empty(0, np.uint8)


def _whole_blocks(cells: int) -> int:
    return -(-cells // BLOCK_CELLS) * BLOCK_CELLS
