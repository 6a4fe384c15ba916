"""GNU Radio blocks, listed in `__init__.pyi`. Each is imported on first use, since Companion imports this at start."""

from typing import Any

import lazy_loader

from gr_fhadv.blocks.support.startup import brief_errors, require_gnuradio  # noqa: F401

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__:
        require_gnuradio()
    return _load(name)
