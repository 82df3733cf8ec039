"""Loading an ONNX model: on our operators, on the runtime's own, or on another provider."""

import contextlib
import copy
import dataclasses
import functools
from pathlib import Path
from typing import Any

from edgespec.backends.base import Logits
from edgespec.backends.check import check_passes, disagreement, sample_logits, sample_tokens
from edgespec.backends.config import BackendConfig, Provider
from edgespec.backends.ort.attention import find_attention
from edgespec.backends.ort.backend import OnnxBackend
from edgespec.backends.ort.check import check_operators
from edgespec.backends.ort.custom_operators import CustomOperatorRunner, pack_in_memory, packed_pieces
from edgespec.backends.ort.fixed import DEFAULT_CELLS, DEFAULT_WIDTHS, FixedRunner
from edgespec.backends.ort.graph import Graph
from edgespec.backends.ort.graph_rewrite import SwappedGraph, rewrite_graph
from edgespec.backends.ort.library import BUILD, CPU, failing_as, new_session, session_options
from edgespec.backends.ort.providers import ProviderSessions
from edgespec.backends.ort.runners import GrowingRunner, Runner, SharedBufferRunner
from edgespec.backends.ort.signature import Layout, recognise
from edgespec.backends.ort.tokenizer import FolderTokenizer
from edgespec.backends.packed_copies import PackedCopies
from edgespec.backends.profile import DeviceProfile
from edgespec.errors import EdgespecError, InputError
from edgespec.formats.onnx_folder import OnnxFolder
from edgespec.kernels.library import KernelSet, KernelsUnavailable, build_id


class OnnxLoader:
    def __init__(self, path: Path, config: BackendConfig) -> None:
        self.path, self.config = path, config
        self._folder = OnnxFolder.at(path)
        self.graph = Graph(self._folder.graph)
        try:
            with failing_as(InputError, "its graph or config is malformed"):
                self._description = self._folder.config()
                self.signature = recognise(self.graph, self._description)
        except InputError as error:
            raise InputError(f"{path} can't be used: {error}") from error
        self.suits_our_kernels = config.provider.is_cpu and self.signature.layout != Layout.FIXED
        self._tokenizer = functools.cache(functools.partial(FolderTokenizer, self._folder.descriptions))

    def _backend(self, runner: Runner, profile: DeviceProfile) -> OnnxBackend:
        return OnnxBackend(
            self.path,
            runner,
            self._tokenizer,
            profile=profile,
            threads=self.config.threads,
            trained_context=self.signature.trained_context,
            context=self.config.context,
        )

    def _profile(self, variant: str) -> DeviceProfile:
        return DeviceProfile.read(self.config.home, f"{self.graph.stamp()} {self._folder.stamp()} {BUILD} {variant}")

    def stock(self) -> OnnxBackend:
        runner, provider = self._stock_runner()
        backend = self._backend(runner, self._profile(f"{provider} {runner.widths} {runner.most_cells}"))
        backend.can_branch = runner.takes_trees and not backend.plain_reason
        if backend.placement:
            with contextlib.ExitStack() as on_failure:
                self._check_against_cpu(on_failure.enter_context(contextlib.closing(backend)))
                on_failure.pop_all()
        return backend

    def _check_against_cpu(self, backend: OnnxBackend) -> None:
        """Once for each identity. A provider may take a node that it then computes wrongly, and say nothing."""
        precompiled = any(node.op_type == "EPContext" for node in self.graph.nodes)  # which the CPU can't run
        if precompiled or backend.profile.checked:
            return
        on_cpu = copy.copy(self)
        on_cpu.config = dataclasses.replace(self.config, provider=Provider(), widths=(1,))
        with contextlib.closing(on_cpu.stock()) as reference:
            wanted = sample_logits(reference)
        for width in backend.widths or (1, 2):  # with fixed shapes, each width is compiled apart
            if difference := disagreement(sample_logits(backend, width), wanted):
                fault = f"at width {width}, its logits differ from the CPU's ({difference})"
                raise EdgespecError(f"{self.config.provider.name} computes {self.path.name} wrongly: {fault}")
        backend.profile.checked = True
        backend.profile.write(self.config.home)

    def _stock_runner(self) -> tuple[Runner, str]:
        """With what identifies its provider."""
        config, signature = self.config, self.signature
        provider = None if config.provider.is_cpu else ProviderSessions(config.provider, config.threads, config.home)
        runner: Runner
        if signature.layout == Layout.FIXED:
            widths, cells = self._fixed_sizes()
            opened = {
                width: self._session(provider, {signature.width: width, signature.cells: cells}) for width in widths
            }
            runner = FixedRunner({width: session for width, (session, _) in opened.items()}, signature, cells)
            if provider:
                runner.placement = min((one for _, one in opened.values()), key=lambda one: one.taken / one.total)
        else:
            session, placement = self._session(provider, {})
            # Only the CPU's attention is known to write in place.
            kind = SharedBufferRunner if signature.layout == Layout.SHARED and not provider else GrowingRunner
            runner = kind(session, signature.inputs, signature.cache)
            runner.placement = placement
        return runner, provider.identity if provider else "stock"

    def _fixed_sizes(self) -> tuple[list[int], int]:
        config, signature = self.config, self.signature
        widths = [signature.width] if isinstance(signature.width, int) else list(config.widths or DEFAULT_WIDTHS)
        if isinstance(signature.cells, int):
            return widths, signature.cells
        return widths, min(config.context or DEFAULT_CELLS, signature.trained_context)

    def _session(self, provider: ProviderSessions | None, sizes: dict[int | str, int]) -> tuple[Any, Any]:
        named = {name: size for name, size in sizes.items() if isinstance(name, str)}
        if provider:
            return provider.open(self.graph.file, self.graph.stamp(), named)
        options = session_options(self.config.threads)
        for name, size in named.items():
            options.add_free_dimension_override_by_name(name, size)
        with failing_as(InputError, f"{self.path} can't be loaded"):
            return new_session(self.graph.file, options, [CPU]), None

    def on_our_kernels(self, kernels: KernelSet) -> OnnxBackend:
        """The first time, this also checks our operators against the runtime's own."""
        variant = f"{kernels.name} {build_id()}"
        profile = self._profile(variant)
        stock_logits: Logits | None = None
        if not profile.checked:
            # First, and closed again, so that the weights are never in memory twice.
            with contextlib.closing(self.stock()) as stock:
                stock_logits = sample_logits(stock)
        with contextlib.ExitStack() as on_failure:
            with failing_as(KernelsUnavailable, "the graph doesn't load with them"):
                attentions = find_attention(self.graph, self.signature, self._description)
                swapped = rewrite_graph(self.graph, self.signature, attentions)
                runner = self._our_runner(swapped, kernels, f"{self.graph.stamp()} {variant}")
            try:
                backend = on_failure.enter_context(contextlib.closing(self._backend(runner, profile)))
            except InputError as error:
                raise KernelsUnavailable(str(error)) from error
            if stock_logits is not None:
                with failing_as(KernelsUnavailable, "their check doesn't run on this graph"):
                    check_operators(self.graph, swapped, runner, sample_tokens(backend)[: backend.batch_size])
                profile.can_branch = check_passes(backend, stock_logits, may_branch=runner.takes_trees)
                profile.checked = True
                profile.write(self.config.home)
            on_failure.pop_all()
        backend.can_branch = profile.can_branch
        return backend

    def _our_runner(self, swapped: SwappedGraph, kernels: KernelSet, stamp: str) -> CustomOperatorRunner:
        size = sum(product.matrix.size(kernels) for product in swapped.products)
        pieces = packed_pieces(self.graph, swapped, kernels)
        panels = PackedCopies(self.config.home).panels(self.path, stamp, size, pieces, self.config.progress)
        if panels is None:
            panels = pack_in_memory(self.graph, swapped, kernels)
        return CustomOperatorRunner(swapped, self.signature, panels, kernels, self.config)
