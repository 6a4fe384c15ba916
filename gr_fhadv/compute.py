"""Choosing a device, and keeping this process's arithmetic fast."""

import ctypes
import sys
from functools import cache

import torch

from gr_fhadv.errors import FhadvError, require

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # glibc's malloc.h


def pick_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise FhadvError(f"unknown device '{name}'; use cpu, cuda or cuda:N") from error
    require(device.type in ("cpu", "cuda"), f"unknown device '{name}'; use cpu, cuda or cuda:N")
    require(
        device.type == "cpu" or (device.index or 0) < torch.cuda.device_count(),
        f"device '{name}' is not available: torch {torch.__version__} sees "
        f"{torch.cuda.device_count()} CUDA devices; use the device cpu",
    )
    return device


def rows_per_batch(window: int, device: torch.device) -> int:
    """A CPU is fastest on a batch that stays in its cache; a GPU needs a large one."""
    return max((1 << (19 if device.type == "cpu" else 23)) // window, 1)


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning every large array to the system: faulting it back in doubles run times."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 256 << 20)
        mallopt(_TOP_PAD, 64 << 20)
