"""Finding hops in a spectrogram: patches that come, stay at one frequency, and go."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, special

from gr_fhadv.evaluation.hops.resolution import ROWS_PER_HOP, Array, broad_level

SHORTEST, LONGEST = 4, 8 * ROWS_PER_HOP  # rows of a hop
_POOLED = 4  # rows are first searched in groups, which bridges the dips of a hop's envelope
_FALSE_CELLS, _FALSE_PATCHES = 1e-3, 1e-10  # the chance that noise passes for a cell of a hop, and for a whole one
_BESIDE, _ANYWHERE = 0.15, 2e-3  # what is this weak beside a hop, or near it in time, is its splatter
_NOISE_BURST = 2.0  # times the usual level, which steady noise rarely reaches in many bins at once
_SWEEP_PIECES = 8  # a patch with fewer is too short to tell a sweep from hops between neighbouring channels
_USUAL = 0.3  # a bin's background is this quantile of its rows, so hops may occupy it for most of the time


class Patch(NamedTuple):
    """`start` and `stop` in rows, with fractions. `noise` and `power` are the means, per cell, of its `bins`."""

    start: float
    stop: float
    bins: slice
    noise: float
    power: float


def _noise_reaches(looks: Any, chance: float) -> Any:
    """The multiple of its mean that an average of `looks` powers of noise passes with this chance."""
    return special.gammainccinv(looks, chance) / looks


def _steps(centres: Array, weights: Array, least: float, first: int = 0) -> list[int]:
    """The rows at which a patch's frequency steps by `least` bins or more, by binary segmentation."""
    if len(centres) < 2 * SHORTEST:
        return []
    mass, moment = weights.cumsum(), (weights * centres).cumsum()
    inner = slice(SHORTEST - 1, -SHORTEST)
    before, after = mass[inner] + 1e-30, mass[-1] - mass[inner] + 1e-30
    step = np.abs(moment[inner] / before - (moment[-1] - moment[inner]) / after)
    # A hop that returns to its channel after one elsewhere shows at most a part of its step in the means.
    if step[best := int((step**2 * before * after).argmax())] < least / 2:
        return []
    cut = best + SHORTEST
    left = _steps(centres[:cut], weights[:cut], least, first)
    right = _steps(centres[cut:], weights[cut:], least, first + cut)
    spans = slice(left[-1] - first if left else 0, cut), slice(cut, right[0] - first if right else None)
    means = [np.average(centres[span], weights=weights[span] + 1e-30) for span in spans]
    return [*left, *([first + cut] if abs(means[0] - means[1]) >= least else []), *right]


def _drifts(centres: Array, cuts: list[int]) -> bool:
    """Whether the frequency moves within the pieces as well as between them, as in a sweep, which has no hops."""
    pieces = [centres[first:last] for first, last in pairwise(cuts)]
    within = [abs(np.median(piece[: len(piece) // 2]) - np.median(piece[len(piece) // 2 :])) for piece in pieces]
    # A steady sweep moves half as far between a piece's halves as between pieces.
    return bool(np.median(within) > 0.3 * np.median(np.abs(np.diff([np.median(piece) for piece in pieces]))))


def _split(excess: Array) -> Iterator[tuple[float, float, int, int]]:
    """A patch's power [rows, bins] to its hops: first and last row, with fractions, and first and last bin."""
    positive, bins = np.maximum(excess, 0).astype(float) ** 2, np.arange(excess.shape[1])
    weights = positive.sum(1) + 1e-300
    centres = positive @ bins / weights
    spread = math.sqrt(np.sum(positive * (bins - centres[:, None]) ** 2) / weights.sum())
    jitter = float(np.median(np.abs(np.diff(centres))))  # frequency modulation moves the centre from row to row
    cuts = [0, *_steps(centres, np.sqrt(weights), max(0.5, 1.5 * spread, 3 * jitter)), len(excess)]
    if len(cuts) > _SWEEP_PIECES and _drifts(centres, cuts):
        return
    for first, last in pairwise(cuts):
        profile = excess[first:last].sum(0)
        strong = np.flatnonzero(profile >= 0.1 * profile.max())
        if profile.max() <= 0:
            continue
        low, high = int(strong[0]), int(strong[-1]) + 1
        power = excess[first:last, low:high].sum(1).astype(float)
        level = np.sum(power**2) / max(power.sum(), 1e-300)
        # The stretch in which the power lies furthest above a third of the hop's level, as in a CUSUM test.
        running = np.concatenate([[0], np.cumsum(power - level / 3)])
        stop = int((running - np.minimum.accumulate(running)).argmax())
        start = int(running[: stop + 1].argmin())
        if stop - start > 2:
            mean = power[start:stop].mean()
            before, after = power[max(start - 1, 0) : start + 1].sum(), power[stop - 1 : stop + 1].sum()
            yield (
                max(first + start + 1 - min(max(before / mean, 0), 2), first),
                min(first + stop - 1 + min(max(after / mean, 0), 2), last),
                low,
                high,
            )


def _background(pooled: Array, looks: float) -> Array:
    """[rows, bins]: each bin's usual level, raised where a burst of noise raises many bins."""
    some = pooled[:: max(len(pooled) // 64, 1)]
    usual = np.sort(some, 0)[int(_USUAL * len(some))] / np.float32(_noise_reaches(looks, 1 - _USUAL))
    usual = np.maximum(usual, ndimage.median_filter(usual, 9, mode="wrap")) + np.float32(1e-20)
    rise = broad_level(pooled / usual)
    return np.asarray(np.where(rise > _NOISE_BURST, rise, 1) * usual)


def find_patches(rows: Array, looks: float) -> Iterator[Patch]:
    """rows: power [rows, bins]. looks: how many independent FFTs each row averages."""
    pooled = np.add.reduceat(rows, np.arange(0, len(rows), _POOLED)) / np.float32(_POOLED)
    floor = _background(pooled, _POOLED * looks)
    above = pooled - floor
    beside = _BESIDE * ndimage.maximum_filter1d(above, 7, 1)
    anywhere = _ANYWHERE * ndimage.maximum_filter1d(above.max(1), ROWS_PER_HOP // _POOLED)[:, None]
    noise = np.float32(_noise_reaches(_POOLED * looks, _FALSE_CELLS) - 1) * floor
    lit = above > np.maximum(np.maximum(beside, anywhere), noise)
    labels, _ = ndimage.label(lit)
    sizes = np.bincount(labels[lit])
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if sizes[number] < 3:
            continue
        groups, bins = (slice(max(each.start - 1, 0), each.stop + 1) for each in box)
        first, cells = groups.start * _POOLED, rows[groups.start * _POOLED : groups.stop * _POOLED, bins]
        own = ndimage.maximum_filter(labels[groups, bins] == number, 3).repeat(_POOLED, 0)[: len(cells)]
        background = floor[groups, bins].repeat(_POOLED, 0)[: len(cells)]
        for start, stop, low, high in _split((cells - background) * own):
            inside = slice(int(start), math.ceil(stop)), slice(low, high)
            level = float(background[inside].mean())
            averaged = max(looks * (stop - start) * (high - low) / 2, 1)  # neighbouring Hann bins overlap
            power = float(cells[inside].mean())
            clear = power > level * _noise_reaches(averaged, _FALSE_PATCHES)
            if clear and SHORTEST <= stop - start < LONGEST:
                yield Patch(first + start, first + stop, slice(bins.start + low, bins.start + high), level, power)
