"""The devices that a llama.cpp build can offload to, such as an NPU."""

import ctypes
import math
from typing import NamedTuple

from edgespec.backends.base import Placement
from edgespec.backends.config import Provider
from edgespec.backends.llama.library import ggml, ggml_registry, weight_buffers
from edgespec.errors import EdgespecError, InputError

# The kinds that hold layers of their own. NPUs call themselves GPUs.
_OFFLOADING_KINDS = (1, 2)


class Device(NamedTuple):
    name: str  # such as HTP0
    family: str  # its back end, such as HTP
    address: int


def offload_devices() -> list[Device]:
    registry, base, handle = ggml_registry(), ggml(), ctypes.c_void_p
    for function, result, arguments in (
        (registry.ggml_backend_dev_count, ctypes.c_size_t, []),
        (registry.ggml_backend_dev_get, handle, [ctypes.c_size_t]),
        (base.ggml_backend_dev_type, ctypes.c_int, [handle]),
        (base.ggml_backend_dev_name, ctypes.c_char_p, [handle]),
        (base.ggml_backend_dev_backend_reg, handle, [handle]),
        (base.ggml_backend_reg_name, ctypes.c_char_p, [handle]),
    ):
        function.restype, function.argtypes = result, arguments
    return [
        Device(
            base.ggml_backend_dev_name(address).decode(errors="replace"),
            base.ggml_backend_reg_name(base.ggml_backend_dev_backend_reg(address)).decode(errors="replace"),
            address,
        )
        for address in map(registry.ggml_backend_dev_get, range(registry.ggml_backend_dev_count()))
        if base.ggml_backend_dev_type(address) in _OFFLOADING_KINDS
    ]


class Offload(NamedTuple):
    name: str
    devices: list[Device]
    layers: int | None  # None for all

    def placement(self) -> Placement:
        """Of the model just loaded. llama.cpp quietly keeps on the CPU whatever a device has no kernel for."""
        names, buffers = tuple(device.name for device in self.devices), weight_buffers
        taken = sum(size for name, size in buffers if name.startswith(names) and not name.lower().endswith("host"))
        if not taken:
            raise EdgespecError(f"{self.name} took none of the weights, so the CPU would do the work; try q4_0")
        return Placement(self.name, math.ceil(taken), math.ceil(sum(size for _, size in buffers)), "MiB of weights")


def choose_offload(provider: Provider) -> Offload:
    """A provider names one device, or every device of one of llama.cpp's back ends."""
    present, wanted = offload_devices(), provider.name.lower()
    chosen = [device for device in present if wanted in (device.name.lower(), device.family.lower())]
    if not chosen:
        names = ", ".join(["cpu", *(device.name.lower() for device in present)])
        raise InputError(f"this build of llama.cpp has no device {provider.name!r}; it has {names}")
    options = dict(provider.options)
    layers = options.pop("layers", None)
    if options:
        raise InputError(f"llama.cpp's devices take only the option layers, not {next(iter(options))!r}")
    if layers is not None and not (layers.isascii() and layers.isdigit() and len(layers) < 6 and int(layers)):
        raise InputError(f"the option layers must be a whole number of 1 or more, not {layers!r}")
    return Offload(wanted, chosen, int(layers) if layers else None)
