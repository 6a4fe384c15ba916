"""What happens when a block fails. GNU Radio itself would log the error and then hang."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn
from weakref import WeakSet

from gr_fhadv.errors import describe


class Salvageable:
    """Something with files to put in order before the process is ended."""

    def salvage(self) -> None:
        raise NotImplementedError


to_salvage: WeakSet[Salvageable] = WeakSet()
supervisors: list[Callable[[Exception], None]] = []
losers: set[str] = set()  # the blocks that have lost data, for which `fhadv run` exits with status 1


def tell(text: str) -> None:
    print(f"fhadv: {text}", file=sys.stderr, flush=True)


def tell_loss(block: str, text: str) -> None:
    """Say that `block` has lost or damaged samples, and let the flowgraph go on."""
    losers.add(block)
    tell(f"{block}: {text}")


def fail(block: str, error: Exception) -> None:
    """Hand the error to `gr_fhadv.runtime.run` if that is running; else end the process with status 1."""
    if supervisors:
        supervisors[-1](error)
    else:
        abort(block, error)


def abort(block: str, error: Exception) -> NoReturn:
    """Say what failed, save recordings' metadata, and end the process with status 1."""
    tell(f"error: {block}: {describe(error)}")
    for owner in list(to_salvage):
        with suppress(Exception):
            owner.salvage()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(1)
