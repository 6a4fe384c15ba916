"""What happens when a block fails. GNU Radio itself would log the error and then hang."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from gr_fhadv.errors import describe


class Salvageable:
    """Something with files to put in order before the process is ended."""

    def salvage(self) -> None:
        raise NotImplementedError


to_salvage: WeakSet[Salvageable] = WeakSet()
supervisors: list[Callable[[Exception], None]] = []


def tell(text: str) -> None:
    print(f"fhadv: {text}", file=sys.stderr, flush=True)


def fail(block: str, error: Exception) -> None:
    """Hand the error to `gr_fhadv.runtime.run` if that is running; else end the process with status 1."""
    if supervisors:
        supervisors[-1](error)
        return
    tell(f"error: {block}: {describe(error)}")
    for owner in list(to_salvage):
        with suppress(Exception):
            owner.salvage()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(1)
