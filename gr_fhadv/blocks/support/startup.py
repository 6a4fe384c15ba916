"""What a program needs before it has any block. This module imports no GNU Radio."""

import sys
from importlib import import_module
from typing import Any

from gr_fhadv.errors import FhadvError, describe

GET_GNU_RADIO = (
    "this needs GNU Radio 3.10, which this Python cannot import; install it (`sudo apt-get install gnuradio`, "
    "or conda-forge's `gnuradio`) and use an environment that sees it, as `make setup` builds; "
    "`fhadv doctor` says more"
)


def require_gnuradio() -> None:
    """Raise an `FhadvError` that says how to get GNU Radio, unless it can be imported."""
    try:
        import_module("gnuradio.gr")
    except ImportError as error:
        raise FhadvError(f"{GET_GNU_RADIO} ({error})") from error


def brief_errors() -> None:
    """Report a mistake in a block's parameters on one line. Flowgraphs made by Companion call this."""
    usual = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if isinstance(error, FhadvError | OSError):
            print(f"fhadv: error: {describe(error)}", file=sys.stderr)
        else:
            usual(kind, error, trace)

    sys.excepthook = report
