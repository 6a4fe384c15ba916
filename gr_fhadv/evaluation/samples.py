"""Choosing the windows that a sweep measures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.datasets.arrays import ArrayWindows
from gr_fhadv.datasets.generated import Windows, WindowSet
from gr_fhadv.datasets.labelled import CaptureWindows
from gr_fhadv.errors import require

_CLEANEST_DB = 3
_MOST_SNRS = 64  # with more than this, they were measured or drawn for each window, and are grouped by whole dB


class Sample(NamedTuple):
    """The `windows` at these `indices`, which share one SNR (None if unknown)."""

    snr_db: float | None
    windows: Windows
    indices: Sequence[int]


def generated_samples(sets: Sequence[WindowSet]) -> list[Sample]:
    """A sample for each set, which must have one SNR."""
    return [Sample(each.snrs[0], each, range(len(each))) for each in sets]


def stored_samples(
    windows: ArrayWindows | CaptureWindows,
    per_class: int | None = None,
    snrs: Sequence[float] = (),
    seed: int = 0,
    total: int | None = None,
) -> list[Sample]:
    """A sample for each SNR, in rising order, chosen at random.

    per_class: the most windows of each class at each SNR. Without it, all are taken if there are at most `total`,
    and otherwise an equal part of that for each class and SNR. snrs: take only these.
    """
    levels = np.where(np.isfinite(windows.snr_db), windows.snr_db.round(3), np.inf)
    levels = levels.round() if len(np.unique(levels)) > _MOST_SNRS else levels
    found = np.unique(levels).tolist()
    known = ", ".join(f"{level:g}" for level in found if level < np.inf) or "not stored"
    for snr in snrs:
        require(snr in found, f"--snr {snr:g} matches no window: the data's SNRs are {known}")
    places = {level: np.flatnonzero(levels == level) for level in sorted(snrs or found)}
    chosen = _choose(windows.labels, list(places.values()), per_class, seed, total)
    return [
        Sample(level + 0.0 if level < np.inf else None, windows, indices)  # adding 0.0 turns -0.0 into 0.0
        for level, indices in zip(places, chosen, strict=True)
    ]


def cleanest_sample(
    windows: ArrayWindows | CaptureWindows, per_class: int | None = None, seed: int = 0, total: int | None = None
) -> Sample:
    """To stand for what a transmitter sends: each class's windows within 3 dB of its highest SNR, chosen as above."""
    levels = np.nan_to_num(windows.snr_db, nan=np.inf, posinf=np.inf)
    highest = np.full(windows.labels.max() + 1, -np.inf)
    np.maximum.at(highest, windows.labels, levels)
    places = np.flatnonzero(levels >= highest[windows.labels] - _CLEANEST_DB)
    return Sample(None, windows, _choose(windows.labels, [places], per_class, seed, total)[0])


def _choose(
    labels: NDArray[np.int64], groups: list[NDArray[np.intp]], per_class: int | None, seed: int, total: int | None
) -> list[list[int]]:
    if per_class is None and total and sum(map(len, groups)) > total:
        per_class = max(total // (len(groups) * len(np.unique(labels))), 1)
    chosen = []
    for places in groups:
        rng, own = np.random.default_rng(seed), labels[places]
        parts = [rng.permutation(places[own == label])[:per_class] for label in np.unique(own)]
        chosen.append(np.sort(np.concatenate(parts)).tolist())
    return chosen
