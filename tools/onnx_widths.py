"""Show how far an ONNX model's results move with the width of a pass, and which operators move them."""

import contextlib
import copy
import inspect
import textwrap
from collections.abc import Iterator

import click
import numpy as np
from onnx import helper

from edgespec.backends.base import Logits
from edgespec.backends.config import Settings
from edgespec.backends.ort.attention import find_attention
from edgespec.backends.ort.custom_operators import CustomOperatorRunner, pack_in_memory
from edgespec.backends.ort.graph import Graph
from edgespec.backends.ort.graph_rewrite import rewrite_graph
from edgespec.backends.ort.loader import OnnxLoader
from edgespec.backends.ort.runners import Runner
from edgespec.backends.ort.signature import FUSED_ATTENTION
from edgespec.bench.tables import table
from edgespec.kernels.library import chosen_set
from edgespec.store import ModelStore
from edgespec.store.recipes import ONNX_QUANT
from edgespec.system.home import home_folder

_TOKENS = 96
_WIDTHS = (2, 4, 16)


def results_by_passes(runner: Runner, tokens: list[int], width: int) -> Logits:
    passes = []
    for start in range(0, len(tokens), width):
        run = tokens[start : start + width]
        passes.append(runner.run(run, start, (), len(run)).copy())
        runner.keep(start, range(len(run)))
    return np.concatenate(passes)


def cut_after(graph: Graph, operator: str) -> Graph | None:
    """A graph whose logits are the output of the first such operator."""
    first = next((node for node in graph.nodes if node.op_type == operator), None)
    if first is None:
        return None
    cut = copy.copy(graph)
    cut.nodes = [node for node in graph.nodes if "logits" not in node.output]
    cut.nodes.append(helper.make_node("Identity", first.output[:1], ["logits"]))
    return cut


def variants(opener: OnnxLoader) -> Iterator[tuple[str, Runner]]:
    yield "logits, all stock", opener.stock_runner()[0]
    found = find_attention(opener.graph, opener.signature, opener.config)
    if not found or not opener.suits_our_kernels:
        return
    for name, graph, attentions, products in (
        ("logits, stock products", opener.graph, found, False),
        ("logits, stock attention", opener.graph, [], True),
        ("logits, all ours", opener.graph, found, True),
        ("the first stock product", cut_after(opener.graph, "MatMulNBits"), found, False),
        ("the first stock attention", cut_after(opener.graph, FUSED_ATTENTION), [], True),
    ):
        if graph:
            swapped, kernels = rewrite_graph(graph, opener.signature, attentions, swap_products=products), chosen_set()
            yield (
                name,
                CustomOperatorRunner(swapped, opener.signature, pack_in_memory(graph, swapped, kernels), kernels, 1),
            )


def differences(opener: OnnxLoader) -> dict[str, list[float]]:
    """For each variant, the largest change from passes of one token to passes of each width."""
    with contextlib.closing(opener.stock()) as backend:
        tokens = backend.tokenizer.encode(inspect.getsource(textwrap)[:2000])[:_TOKENS]
    found = {}
    for name, runner in variants(opener):
        with contextlib.closing(runner):
            runner.grow(_TOKENS, 0)
            alone = results_by_passes(runner, tokens, 1)
            found[name] = [float(np.abs(results_by_passes(runner, tokens, width) - alone).max()) for width in _WIDTHS]
    return found


@click.command(help=__doc__)
@click.option("-m", "--model", default="smollm2-135m")
def main(model: str) -> None:
    path = ModelStore(home_folder()).resolve(model, quant=ONNX_QUANT)
    found = differences(OnnxLoader(path, Settings(home_folder(), stock=False, threads=1, context=None)))
    rows = [[name, *(f"{change:.2g}" for change in changes)] for name, changes in found.items()]
    click.echo(table([["largest change at width", *map(str, _WIDTHS)], *rows]))


if __name__ == "__main__":
    main()
