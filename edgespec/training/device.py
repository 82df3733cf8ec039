"""The device that trains, and the type of its products."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

from edgespec.system.machine import memory_bytes

ON_GPU: bool = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
# Most CPUs have no instructions for 16-bit products, and torch is then many times slower with them.
DTYPE = torch.bfloat16 if ON_GPU else torch.float32

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def fused(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile for each shape on a GPU. A CPU spends its time in the products, which compiling doesn't speed."""
    return torch.compile(function, dynamic=False) if ON_GPU else function


def device_name() -> str:
    return str(torch.cuda.get_device_name()) if ON_GPU else "the CPU"


def free_bytes() -> int | None:
    if ON_GPU:
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info()[0])
    return memory[1] if (memory := memory_bytes()) else None


def total_bytes() -> int | None:
    memory = torch.cuda.mem_get_info()[::-1] if ON_GPU else memory_bytes()
    return int(memory[0]) if memory else None
