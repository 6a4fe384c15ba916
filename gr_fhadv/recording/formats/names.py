"""What SDR programs put in a capture's file name."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import PurePath

from gr_fhadv.recording.containers import DATA
from gr_fhadv.recording.datatypes import ALIASES
from gr_fhadv.recording.metadata import START, Fields

_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(?P<frequency>\d{1,12})_(?P<rate>\d{1,12})_fc")
_RTL_433 = re.compile(r"g\d+_(?P<frequency>\d{1,4}(?:\.\d+)?)M_(?P<rate>\d{1,6})k\.")
_UTC = re.compile(r"(?<=gqrx_)\d{8}_\d{6}|\d{8}_\d{6}(?=Z)")
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def _quantity(name: str, unit: str) -> float | None:
    """The one number with this unit, as in "915MHz" or "2.4Msps"; None if there are none or several."""
    # Some programs write 2.4 as "2_4" or "2,4", which cannot be told from "run 2, at 4".
    if re.search(rf"(?<!\d)\d{{1,4}}[_,p]\d{{1,3}}[kMG]{unit}", name, re.IGNORECASE):
        return None
    found = re.findall(rf"(?<![\d.])(\d{{1,12}}(?:\.\d+)?) ?([kMG]?){unit}(?![a-z])", name, re.IGNORECASE)
    values = {float(Decimal(number) * _PREFIXES[prefix.lower()]) for number, prefix in found}
    return values.pop() if len(values) == 1 else None


def datatype_in(name: str) -> str | None:
    return ALIASES.get(PurePath(name).suffix[1:].lower()) or ("cf32_le" if _GQRX.search(name) else None)


def rate_in(name: str) -> float | None:
    """Samples a second."""
    if known := _GQRX.search(name) or _RTL_433.search(name):
        return float(known["rate"]) * (1 if known.re is _GQRX else 1e3)
    return _quantity(name, "sps")


def capture_in(name: str) -> Fields:
    """The first capture, with the centre frequency and start time if the name gives them."""
    capture: Fields = {START: 0}
    if known := _GQRX.search(name) or _RTL_433.search(name):
        capture["core:frequency"] = float(Decimal(known["frequency"]) * (1 if known.re is _GQRX else 10**6))
    elif frequency := _quantity(name, "Hz"):
        capture["core:frequency"] = frequency
    if stamp := _UTC.search(name):
        with suppress(ValueError):
            capture["core:datetime"] = datetime.strptime(stamp[0], "%Y%m%d_%H%M%S").isoformat() + "Z"
    return capture


def is_capture(name: str) -> bool:
    return bool(datatype_in(name)) or name.lower().endswith((".wav", ".rf64", ".npy", DATA))
