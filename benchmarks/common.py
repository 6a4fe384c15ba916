import time
from collections.abc import Callable
from typing import Any

SEED = 90210  # nothing was trained or tuned on it
RATE = 12.8e6
WINDOW = 65536


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def row(name: str, figure: str, detail: str = "") -> None:
    print(f"  {name:52}{figure:>18}  {detail}", flush=True)
