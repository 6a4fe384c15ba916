"""How figures look and are stored. An attack has one colour, marker and dash pattern in all of them."""

import io
from collections.abc import Iterable
from itertools import cycle, product
from typing import TYPE_CHECKING, Any, NamedTuple

from gr_fhadv.errors import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg")
_DPI = 130
# Publishers refuse Type 3 fonts, and without dates or random ids the same figure gives the same file.
_SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "fhadv"}
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Style(NamedTuple):
    color: str
    marker: str
    linestyle: str = "-"


# Colours are from Okabe and Ito's and Paul Tol's palettes for colour-blind readers. Markers and dashes differ too,
# for print in grey: methods that follow the gradient's sign are dashed, and controls dotted.
_ATTACKS = {
    "none": Style("#777777", "o"),
    "fgsm": Style("#56b4e9", "v", "--"),
    "i-fgsm": Style("#44aa99", "<", "--"),
    "mi-fgsm": Style("#999933", ">", "--"),
    "pgd": Style("#0072b2", "^", "--"),
    "l2-pgd": Style("#117733", "s"),
    "nt-jsma": Style("#e69f00", "d"),
    "bpnt-jsma": Style("#d55e00", "D"),
    "strongest": Style("#000000", "*"),
    "generator": Style("#aa4499", "p"),
    "prepared": Style("#882255", "h"),
    "noise": Style("#332288", "x", ":"),
    "decoy": Style("#cc79a7", "+", ":"),
}
_SPARE = [
    Style(colour, marker, dashes)
    for dashes, (colour, marker) in product(
        ("-.", "-", ":"),
        zip(("#ee3377", "#8c6d31", "#7f5fd0", "#66cc00", "#00c5c5", "#994455"), "PX8H12", strict=True),
    )
]


def styles(names: Iterable[str]) -> dict[str, Style]:
    """A style for each name: its own if it is one of our attacks, and else the next spare one."""
    spare = cycle(_SPARE)
    return {name: _ATTACKS.get(name) or next(spare) for name in dict.fromkeys(names)}


def literal(text: str) -> str:
    """Matplotlib would read dollar signs in a user's name as mathematics."""
    return plain(text).replace("$", r"\$")


def rendered(figure: "Figure", formats: Iterable[str] = FORMATS) -> dict[str, bytes]:
    """The figure's file in each format."""
    import matplotlib

    files = {}
    with matplotlib.rc_context(_SAVING):
        for end in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=end, dpi=_DPI, metadata=_UNDATED[end])
            figure.set_layout_engine("none")  # laying out takes most of the time, and once is enough
            files[end] = buffer.getvalue()
    return files
