"""Noticing stored values that cannot be the stated datatype, as when a file is labelled with the wrong one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.datatypes import Datatype

PROBE_BYTES = 1 << 14
_FEWEST = 256  # values other than 0, below which nothing is concluded
_LARGEST = 1e15  # no converter gives this, even unscaled, and float32 powers overflow soon after
_SMALLEST = 1e-30
_FIX = "give the right one with --datatype"


def _are_float32(words: NDArray[Any]) -> bool:
    """Samples' exponents lie close together while their mantissas' low bits are random; no other type has both."""
    words = words[words != 0]
    if len(words) < _FEWEST:
        return False
    exponents = ((words >> 23) & 0xFF).astype(np.int64) - 127
    close = np.mean((abs(exponents - np.median(exponents)) < 12) & (exponents > -40) & (exponents < 24))
    return bool(close > 0.98 and len(np.unique(words & 0xFFFF)) > _FEWEST / 2 and (words & 0xFFFF).std() > 15_000)


def check_values(datatype: Datatype, probe: bytes) -> str:
    """Refuse what is impossible; return a warning about what is only unlikely, or "". `probe` is whole samples."""
    if datatype.part.kind == "V":
        return ""
    values, name = np.frombuffer(probe, datatype.part), datatype.name
    with np.errstate(invalid="ignore"):
        if np.count_nonzero(values != 0) < _FEWEST:
            return ""
    if name != "cf32_le" and _are_float32(np.frombuffer(probe, "<u4", len(probe) // 4)):
        raise FhadvError(f"its values are not {name}, but look like cf32_le; {_FIX}")
    if datatype.is_integer:
        return _likelier_integers(datatype, values)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values[values != 0])
        huge = np.isfinite(sizes) & (sizes > _LARGEST)
        require(huge.mean() < 0.02, f"its values, up to {sizes[huge].max(initial=0):.0e}, are not {name}; {_FIX}")
        # Small integers read as floats are tiny if positive, and NaN if negative.
        tiny = np.mean(sizes < _SMALLEST)
    require(tiny < (0.2 if np.isnan(sizes).mean() > 0.05 else 0.9), f"its values are not {name}, but integers; {_FIX}")
    return ""


def _spread(datatype: Datatype, values: NDArray[Any]) -> float:
    """The RMS of I or Q about the mean, with full scale 1."""
    return float(datatype.decode(values.view(datatype.part).reshape(-1, 2).copy()).std() / np.sqrt(2))


def _likelier_integers(datatype: Datatype, values: NDArray[Any]) -> str:
    """The wrong sign or byte order scatters quiet samples over the whole range, where uniform values have RMS 0.58."""
    name, spread = datatype.name, _spread(datatype, values)
    other_sign = name.translate(str.maketrans("iu", "ui"))
    other_order = name.translate(str.maketrans("lb", "bl"))
    for other in (other_sign, other_order) if spread > 0.5 and len(np.unique(values)) > 4 else ():
        if _spread(Datatype.parse(other), values) < spread / 2:
            return (
                f"its values fill the whole range of {name}: it is heavily clipped, or really {other}; see --datatype"
            )
    return ""
