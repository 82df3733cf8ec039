"""Sessions on a provider other than the CPU: finding it, checking what it took, and keeping what it compiled."""

import contextlib
import hashlib
import importlib
import json
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgespec.backends.base import Placement
from edgespec.backends.config import Provider
from edgespec.backends.ort.library import BUILD, CPU, failing_as, new_session, ort, session_options
from edgespec.errors import EdgespecError, InputError
from edgespec.system.cache import Cache
from edgespec.system.home import cache_folder
from edgespec.system.machine import cpu_name

_SUFFIX = "ExecutionProvider"
_PLUG_IN_PACKAGES = {"qnn": "onnxruntime_qnn", "openvino": "onnxruntime_ep_openvino"}
# Each names the NPU, as a provider left to itself may well choose the CPU.
_DEFAULT_OPTIONS = {
    "qnn": {"backend_type": "htp"},
    "openvino": {"device_type": "NPU"},
    "coreml": {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndNeuralEngine"},
}
_WRITE_CONTEXTS = ("qnn", "openvino", "vitisai")
_PRODUCTS = ("MatMul", "MatMulNBits", "Gemm", "FusedMatMul", "Conv", "EPContext")
_KINDS_NAMED = 4
_ABANDONED_SECONDS = 24 * 3600  # a scratch folder this old is a killed process's
_MAX_COMPILED_BYTES = 8_000_000_000
# A new driver refuses an old context once. A provider that refuses its own twice running is not given another.
_MOST_REFUSALS = 2
_registered: set[str] = set()


def short_name(name: str) -> str:
    return name.lower().removesuffix(_SUFFIX.lower())


def present_providers() -> dict[str, str]:
    """Full names by short ones: those built in, and the plug-ins that have been registered."""
    names = [*ort.get_available_providers(), *(device.ep_name for device in ort.get_ep_devices())]
    # Azure's calls remote models and runs no graph, and a dotted name is one provider's mix of devices.
    return {short_name(name): name for name in names if short_name(name) != "azure" and "." not in name}


def _as_bytes(data: NDArray[np.uint8] | None) -> bytes | None:
    return None if data is None else data.tobytes()


def _plug_in_library(name: str) -> str | None:
    with contextlib.suppress(KeyError, ImportError, AttributeError, OSError):
        return str(importlib.import_module(_PLUG_IN_PACKAGES[name]).get_library_path())
    return None


def _register(name: str, library: str) -> None:
    if library in _registered:
        return
    if not Path(library).is_file():
        raise InputError(f"the provider's library {library} is not a file")
    known = {short_name(full): full for full in ort.get_all_providers()}
    with failing_as(InputError, f"{library} is not a provider that {BUILD} can load"):
        ort.register_execution_provider_library(known.get(name, name), library)
    _registered.add(library)


class ProviderSessions:
    def __init__(self, provider: Provider, threads: int, home: Path) -> None:
        self._name, self._threads, self._home = short_name(provider.name), threads, home
        self._options = dict(provider.options)
        library = self._options.pop("library", None)
        if not library and self._name not in present_providers():
            library = _plug_in_library(self._name)
        if library:
            _register(self._name, library)
        if self._name not in (present := present_providers()):
            names = ", ".join(
                dict.fromkeys([*present, *filter(_plug_in_library, _PLUG_IN_PACKAGES.keys() - {self._name})])
            )
            cause = f"{Path(library).name} finds no device for" if library else "ONNX Runtime has no provider"
            raise InputError(f"{cause} {provider.name!r} on this machine; those present are {names}")
        self._full_name = present[self._name]
        if "backend_path" not in self._options:
            self._options = _DEFAULT_OPTIONS.get(self._name, {}) | self._options
        library = library or _plug_in_library(self._name)
        self._devices = self._plug_in_devices() if library in _registered else []
        build = f"{library} {Path(library).stat().st_mtime_ns}" if library and self._devices else ""
        self.identity = f"{self._full_name} {sorted((self._options | dict(provider.options)).items())} {build}"

    def _plug_in_devices(self) -> list[Any]:
        """A plug-in is added for a device, so `device_type` chooses one and is not passed on."""
        devices = [device for device in ort.get_ep_devices() if device.ep_name == self._full_name]
        wanted = self._options.pop("device_type", "").upper()
        kinds = [device.device.type.name for device in devices]
        if wanted and wanted not in kinds:
            raise InputError(
                f"{self._name} finds no {wanted} here, only {', '.join(kinds) or 'nothing'}; "
                "choose with the provider option device_type"
            )
        return [devices[kinds.index(wanted or "NPU")]] if (wanted or "NPU") in kinds else devices[:1]

    def open(self, file: Path, stamp: str, sizes: Mapping[str, int]) -> tuple[Any, Placement]:
        """A session of the graph with its open sizes fixed. `stamp` changes when the graph's files do."""
        cache = Cache(self._home, "compiled", _MAX_COMPILED_BYTES)
        key = f"{file.resolve()} {self._full_name} {sorted(sizes.items())}"
        stamp = f"{stamp} {self.identity} {BUILD} {cpu_name()}"
        # As bytes, since Windows can't replace a file that is mapped.
        stored, compiled = (_as_bytes(cache.read(one, stamp)) for one in (f"{key} record", key))
        record: dict[str, Any] = {"refusals": 0} if stored is None else json.loads(stored)

        def note(**changes: object) -> None:
            record.update(changes)
            cache.write(f"{key} record", np.frombuffer(json.dumps(record).encode(), np.uint8), stamp)

        if compiled is not None and "placement" in record:
            try:
                session = self._session(compiled, {}, {})[0]
            except EdgespecError:
                note(refusals=record["refusals"] + 1)
                with contextlib.suppress(OSError):
                    cache.path(key).unlink()
            else:
                note(refusals=0)
                return session, Placement(*record["placement"])
        worth_writing = self._name in _WRITE_CONTEXTS and record["refusals"] < _MOST_REFUSALS
        if not worth_writing or not (scratch := self._scratch_folder()):
            return self._session(file, sizes, {}, f"{key} {stamp}")
        with scratch as folder:
            written = Path(folder, "context.onnx")
            entries = {"ep.context_enable": "1", "ep.context_embed_mode": "1", "ep.context_file_path": str(written)}
            try:
                session, placement = self._session(file, sizes, entries)
            except EdgespecError:  # not every graph can be written as one file
                opened = self._session(file, sizes, {})
                note(refusals=record["refusals"] + 1)
                return opened
            if written.is_file():
                cache.write(key, np.fromfile(written, np.uint8), stamp)
                note(placement=placement)
        return session, placement

    def _scratch_folder(self) -> tempfile.TemporaryDirectory[str] | None:
        try:
            cache_folder(self._home).mkdir(mode=0o700, parents=True, exist_ok=True)
            for left in cache_folder(self._home).glob("compiling-*"):
                if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(left, ignore_errors=True)
            return tempfile.TemporaryDirectory(prefix="compiling-", dir=cache_folder(self._home))
        except OSError:
            return None

    def _session(
        self, graph: Path | bytes, sizes: Mapping[str, int], entries: Mapping[str, str], key: str = ""
    ) -> tuple[Any, Placement]:
        options, chosen = session_options(self._threads), dict(self._options)
        # Later levels fuse nodes into operators that only the CPU has.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        for name, size in sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        for name, value in {"session.record_ep_graph_assignment_info": "1", **entries}.items():
            options.add_session_config_entry(name, value)
        if self._name == "coreml":  # it keeps a folder of its own, and never looks whether the model has changed
            digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:16]
            chosen.setdefault("ModelCacheDirectory", str(cache_folder(self._home) / f"coreml-{digest}"))
        with failing_as(EdgespecError, f"{self._name} can't run this model"):
            if self._devices:
                options.add_provider_for_devices(self._devices, chosen)
            session = new_session(graph, options, None if self._devices else [(self._full_name, chosen), CPU])
            return session, self._placement(session)

    def _placement(self, session: Any) -> Placement:
        if self._full_name not in session.get_providers():
            options = ", ".join(f"{key}={value}" for key, value in self._options.items()) or "no options"
            raise EdgespecError(f"{self._name} did not start with {options}: its device or driver may be missing")
        parts = session.get_provider_graph_assignment_info()
        nodes = [(part.ep_name != CPU, node.op_type) for part in parts for node in part.get_nodes()]
        taken = [kind for ours, kind in nodes if ours]
        if taken and (False, "MatMulNBits") in nodes and not {"MatMulNBits", "EPContext"} & set(taken):
            raise EdgespecError(
                f"{self._name} took none of the quantized matrix products, so the CPU would do the work; "
                "an NPU needs a fixed-shape model, such as NAME:int4_fixed, or NAME:fp32_fixed if it lacks MatMulNBits"
            )
        if not any(kind in _PRODUCTS for kind in taken):
            raise EdgespecError(
                f"{self._name} took {len(taken)} of {len(nodes)} nodes and no matrix product, so the CPU would do the "
                "work; an NPU needs a fixed-shape model, such as NAME:int4_fixed"
            )
        left = Counter(kind for ours, kind in nodes if not ours).most_common(_KINDS_NAMED)
        return Placement(self._name, len(taken), len(nodes), "nodes", ", ".join(f"{n} {kind}" for kind, n in left))
