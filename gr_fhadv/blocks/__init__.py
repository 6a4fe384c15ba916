"""GNU Radio blocks. Each is imported on first use, since Companion imports this package at start."""

import sys
from importlib import import_module
from typing import Any

from gr_fhadv.errors import FhadvError

NAMES = (
    "attacker",
    "channel",
    "classifier",
    "confidences",
    "fh_modulator",
    "fh_receiver",
    "fh_source",
    "json_sink",
    "sdr_sink",
    "sdr_source",
    "sigmf_sink",
    "sigmf_source",
    "zeromq_sink",
    "zeromq_source",
)
GET_GNU_RADIO = (
    "this needs GNU Radio 3.10, which this Python cannot import; install it (`sudo apt-get install gnuradio`, "
    "or conda-forge's `gnuradio`) and use an environment that sees it, as `make setup` builds; "
    "`fhadv doctor` says more"
)


def require_gnuradio() -> None:
    try:
        import_module("gnuradio.gr")
    except ImportError as error:
        raise FhadvError(f"{GET_GNU_RADIO} ({error})") from error


def brief_errors() -> None:
    """Report a mistake in a block's parameters on one line. Flowgraphs made by Companion call this."""
    usual = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if isinstance(error, FhadvError | OSError):
            print(f"fhadv: error: {error}", file=sys.stderr)
        else:
            usual(kind, error, trace)

    sys.excepthook = report


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_gnuradio()
    # Importing a submodule binds its name here, so bind the block of the same name after it.
    globals()[name] = getattr(import_module(f"{__name__}.{name}"), name)
    return globals()[name]
