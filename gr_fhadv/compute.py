"""Choosing a device, and keeping this process's arithmetic fast."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

from gr_fhadv.errors import FhadvError, require

Part = TypeVar("Part")
Result = TypeVar("Result")
_setting_threads = threading.Lock()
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
    samples, most_rows = (1 << 19, 512) if device.type == "cpu" else (1 << 23, 8192)
    return min(max(samples // window, 1), most_rows)  # short windows' networks keep far more for each sample


def cores_for(model: object, device: torch.device) -> int:
    """How many batches to run side by side: one a core, if the model says that it is `thread_safe`."""
    return torch.get_num_threads() if getattr(model, "thread_safe", False) and device.type == "cpu" else 1


def use_threads(count: int) -> None:
    """Set torch's threads for the calling thread alone; 0 takes the process's default."""
    with _setting_threads:
        default = torch.get_num_threads()
        if count:
            torch.set_num_threads(count)
            # That also changed what new threads start with, so let a throw-away thread change it back.
            restorer = threading.Thread(target=torch.set_num_threads, args=(default,))
            restorer.start()
            restorer.join()


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "fhadv", use_threads, (1,))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def across_cores(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """One part a core. On our small tensors that beats spreading each operation over all cores."""
    workers = torch.get_num_threads()
    return list((_pool(workers).map if min(workers, len(parts)) > 1 else map)(work, parts))


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning every large array to the system: faulting it back in doubles run times."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)
        mallopt(_TOP_PAD, 32 << 20)
