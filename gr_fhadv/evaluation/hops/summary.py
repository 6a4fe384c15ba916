"""Summing hops up as trains: each has one hop rate and one band, as a class of a hop plan does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gr_fhadv.evaluation.hops.finder import Hop
from gr_fhadv.evaluation.hops.resolution import Array

MOST_SUMMED = 100_000  # hops; later ones are only counted, which bounds the memory
_START, _DWELL, _FREQUENCY, _WIDTH, _POWER = range(5)
_ALIKE = 0.15  # dwells and intervals within this share of one another count as the same
_LEAST_HOPS = 4
_MOST_IDLE = 50  # dwells from one hop to the next
_LEAST_ENERGY = 0.05  # of all hops': less is an attack's tones, or pieces of something else
_RARE_CROSSING = 0.2  # of the share that random hops would have: a frequency crossed less often parts two bands


@dataclass(frozen=True)
class Train:
    """Hops of one dwell in one band. Times are in seconds, frequencies in Hz from the capture's centre.

    hop_rate: hops a second. dwell_s, width_hz, power_db: medians.
    lowest_hz, highest_hz: the outer channels' centres. channels: how many were heard.
    spacing_hz: between channels, or None if they lie on no grid.
    """

    hops: int
    hop_rate: float
    dwell_s: float
    lowest_hz: float
    highest_hz: float
    channels: int
    spacing_hz: float | None
    width_hz: float
    power_db: float

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def _commonest(values: Array, weights: Array) -> Array:
    """Which of the values lie in the heaviest cluster of those that are alike."""
    order = np.argsort(values)
    ordered, mass = values[order], np.concatenate([[0], weights[order].cumsum()])
    first, stop = (np.searchsorted(ordered, ordered * (1 + share)) for share in (-_ALIKE / 2, _ALIKE / 2))
    best = int((mass[stop] - mass[first]).argmax())
    middle = np.median(ordered[first[best] : max(stop[best], first[best] + 1)])
    return np.asarray(np.abs(values - middle) <= _ALIKE * middle)


def _bands(hops: Array) -> Iterator[Array]:
    """Part hops [n, 5] wherever successive ones seldom cross a frequency, though they roam on each side of it."""
    frequency = hops[:, _FREQUENCY]
    lows, highs = (np.sort(pick(frequency[1:], frequency[:-1])) for pick in (np.minimum, np.maximum))
    levels = np.sort(frequency)
    cuts = ((levels[1:] + levels[:-1]) / 2)[2 * _LEAST_HOPS - 1 : 1 - 2 * _LEAST_HOPS]
    if len(cuts):
        below = np.searchsorted(levels, cuts) / len(levels)
        # One is added, as evidence grows with the number of crossings that chance would give.
        crossings = (np.searchsorted(lows, cuts) - np.searchsorted(highs, cuts) + 1) / len(lows)
        rarity = crossings / (2 * below * (1 - below) + 1e-9)
        lower = frequency < cuts[rarity.argmin()]
        sides = frequency[lower], frequency[~lower]
        if rarity.min() < _RARE_CROSSING and all(np.median(np.abs(np.diff(f))) > np.ptp(f) / 8 for f in sides):
            yield from _bands(hops[lower])
            yield from _bands(hops[~lower])
            return
    yield hops


def _spacing(centres: Array) -> float | None:
    """The widest grid that four in five gaps between the channels fit."""
    gaps = np.diff(centres)
    for guess in np.sort(np.outer(np.quantile(gaps, [0, 0.1, 0.3, 0.5]), [1, 1 / 2, 1 / 3]), None)[::-1]:
        spacing = guess
        for most in (2, 8, np.inf):  # short gaps first, which refine the guess enough to count the steps of long ones
            steps = np.round(gaps / spacing)
            fitting = (np.abs(gaps / spacing - steps) < 0.12) & (steps > 0) & (steps <= most)
            spacing = gaps[fitting].sum() / steps[fitting].sum() if fitting.any() else spacing
        if fitting.mean() >= 0.8:
            return float(spacing)
    return None


def _train(hops: Array) -> Train | None:
    """None unless most hops follow one another at a steady interval, and on more than one channel."""
    if len(hops) < _LEAST_HOPS:
        return None
    intervals, (dwell, width, power) = np.diff(hops[:, _START]), np.median(hops[:, [_DWELL, _WIDTH, _POWER]], 0)
    steady = _commonest(intervals, np.ones(len(intervals)))
    levels = np.sort(hops[:, _FREQUENCY])
    channels = np.split(levels, 1 + np.flatnonzero(np.diff(levels) > width / 2))
    if (
        steady.sum() < max(len(intervals) / 2, _LEAST_HOPS - 1)
        or len(channels) < 2
        or not 1 - _ALIKE < intervals[steady].mean() / dwell < _MOST_IDLE
    ):
        return None
    centres = np.array([np.median(channel) for channel in channels])
    figures = 1 / intervals[steady].mean(), dwell, centres[0], centres[-1]
    rate, dwell, lowest, highest = map(float, figures)
    return Train(len(hops), rate, dwell, lowest, highest, len(centres), _spacing(centres), float(width), float(power))


def _trains(hops: Array, emitters: int = 4) -> list[Train]:
    """Of hops with one dwell. If they form none, several `emitters` may be sending at once, in bands apart."""
    trains = [train for band in _bands(hops) if (train := _train(band))]
    if trains or emitters == 1 or len(hops) < 4 * _LEAST_HOPS:
        return trains
    levels = np.sort(hops[:, _FREQUENCY])
    lower = hops[:, _FREQUENCY] <= levels[np.diff(levels).argmax()]
    if np.diff(levels).max() < np.ptp(levels) / 8:
        return []
    return _trains(hops[lower], emitters // 2) + _trains(hops[~lower], emitters // 2)


class HopSummary:
    """Give it hops in the order of their starts. `count` is their number."""

    def __init__(self) -> None:
        self.count = 0
        self._table = np.empty((MOST_SUMMED, 5))

    def add(self, hop: Hop) -> None:
        if self.count < MOST_SUMMED:
            self._table[self.count] = hop.start_s, hop.dwell_s, hop.frequency_hz, hop.width_hz, hop.power_db
        self.count += 1

    def trains(self) -> list[Train]:
        """Those of the first MOST_SUMMED hops, by hop rate and then by band. Hops that fit none are left out."""
        hops, trains = self._table[: self.count], list[Train]()
        energy = hops[:, _DWELL] * 10 ** ((hops[:, _POWER] - hops[:, _POWER].max(initial=-np.inf)) / 10)
        least = _LEAST_ENERGY * energy.sum()
        while energy.sum() > least and energy[alike := _commonest(hops[:, _DWELL], energy)].sum() > least:
            group = hops[alike]
            # Far weaker hops are another emitter's, or an attack's. They are tried only if they get in the way.
            strong = group[group[:, _POWER] > np.average(group[:, _POWER], weights=energy[alike]) - 6]
            trains += max(_trains(group), _trains(strong), key=lambda found: sum(train.hops for train in found))
            hops, energy = hops[~alike], energy[~alike]
        return sorted(trains, key=lambda train: (float(f"{train.hop_rate:.2g}"), train.lowest_hz))
