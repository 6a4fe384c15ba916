"""A hop plan whose classes imitate measured trains of hops, to train a classifier for them."""

import json
import math
from collections.abc import Sequence

import numpy as np

from gr_fhadv.errors import require
from gr_fhadv.evaluation.hops.summary import Train
from gr_fhadv.waveform.plan import HopPlan, SignalClass

_RATE_ERROR, _WIDTH_ERROR = 0.003, 0.15  # these are equally bad: a class is known by its hop rate above all
_CONTRAST = "not heard: a plan needs a second class"


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def _symbol_rate(hop_rates: Sequence[float], width: float, most: float, sample_rate: float) -> float:
    """About `width` and at most `most` baud, with whole symbols in every hop and, if it can, in 4 samples each."""
    slowest, target = min(hop_rates), max(min(width, most), max(hop_rates))
    require(most >= max(hop_rates), "no hop plan fits: the channels lie under 1.5 hop rates apart")
    counts = np.arange(math.ceil(target / slowest / 2), math.floor(min(2 * target, most) / slowest) + 1)
    rates = slowest * counts
    symbols = rates[:, None] / hop_rates
    hop_error = np.abs(np.maximum(symbols.round(), 1) / symbols - 1).max(1)
    resampled = np.abs((sample_rate / rates / 4 + 0.5) % 1 - 0.5) > 1e-9
    return float(rates[(hop_error / _RATE_ERROR + np.abs(np.log(rates / target)) / _WIDTH_ERROR + resampled).argmin()])


def _grid(train: Train, trains: Sequence[Train]) -> tuple[float, float, float]:
    """A train's lowest and highest channel and their spacing. Trains that mostly overlap pool the channels heard."""

    def overlap(other: Train) -> float:
        shared = min(train.highest_hz, other.highest_hz) - max(train.lowest_hz, other.lowest_hz)
        return shared / (max(train.highest_hz, other.highest_hz) - min(train.lowest_hz, other.lowest_hz))

    alike = [other for other in trains if overlap(other) > 0.7]
    lowest, highest = min(each.lowest_hz for each in alike), max(each.highest_hz for each in alike)
    return lowest, highest, min(each.spacing_hz or (highest - lowest) / (each.channels - 1) for each in alike)


def propose_plan(trains: Sequence[Train], sample_rate: float, origin: float = 0.0) -> HopPlan:
    """A valid plan with a class for each train. A lone train gets a second class, at half its hop rate.

    sample_rate: the capture's; the plan's is the same or a little higher.
    origin: Hz from its centre to the plan's 0 Hz.
    """
    require(trains, "no hop plan can be proposed: no steady train of hops was found")
    grids = [_grid(train, trains) for train in trains]
    channels = min(max(4, *(round((high - low) / spacing) + 1 for low, high, spacing in grids)), 4096)
    bands = []
    for low, high, spacing in grids:
        digits = 1 - math.floor(math.log10(spacing))
        bands.append((round(low - spacing / 2 - origin, digits), round(high + spacing / 2 - origin, digits)))
    wanted = [(_rounded(train.hop_rate), band, "") for train, band in zip(trains, bands, strict=True)]
    if len({each[:2] for each in wanted}) == 1:
        wanted.append((wanted[0][0] / 2, bands[0], _CONTRAST))
    most = min(high - low for low, high in bands) / channels / 1.5
    width = float(np.median([train.width_hz for train in trains]))
    baud = _symbol_rate([rate for rate, *_ in wanted], width, most, sample_rate)
    classes = (SignalClass(baud / max(round(baud / rate), 1), band, name) for rate, band, name in wanted)
    needed = max(sample_rate, 2 * float(np.abs(bands).max()))
    return HopPlan(4 * baud * math.ceil(needed / baud / 4 - 1e-9), baud, channels, tuple(dict.fromkeys(classes)))


def plan_as_toml(plan: HopPlan) -> str:
    """What `HopPlan.load` reads. JSON's numbers, lists and strings are TOML's too."""
    fields = plan.to_dict()
    tables = [("", fields), *(("\n[[classes]]\n", kind) for kind in fields.pop("classes"))]
    return "".join(
        title + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if value != "")
        for title, table in tables
    )
