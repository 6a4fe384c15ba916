"""Measuring each hop in a stream."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from gr_fhadv.evaluation.hops.patches import LONGEST, SHORTEST, Patch, find_patches
from gr_fhadv.evaluation.hops.resolution import ROWS_PER_HOP, Array, Resolution, usable
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import SampleBuffer

_BLOCK_CELLS, _BLOCK_SAMPLES = 1 << 21, 1 << 22  # a block is about the smaller of these
_SPLATTER_BINS = 8
_SIDE_LOBE = 0.15  # of the main lobe: a square pulse's first has 0.05
_MOST_ANALYSED = 1 << 17  # samples of a hop


@dataclass(frozen=True)
class Hop:
    """`sample_count` samples from `sample_start`, which are `dwell_s` seconds from `start_s`.

    frequency_hz: from the capture's centre. width_hz: of a flat spectrum with the same middle 80% of the power;
    for shaped pulses, about the symbol rate. power_db: the hop's own mean power, relative to full scale.
    """

    sample_start: int
    sample_count: int
    start_s: float
    dwell_s: float
    frequency_hz: float
    width_hz: float
    power_db: float

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


@lru_cache(maxsize=64)
def _taper(count: int) -> Array:
    """Flat but for its ends, with a mean square of 1."""
    taper = np.sin(np.pi / 2 * np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]) / count * 10, 1)) ** 2
    return np.asarray(taper / np.sqrt(np.mean(taper**2)), np.float32)


class HopFinder:
    """Complex samples in, hops out in the order of their starts.

    rate: samples a second. first: the position of the stream's first sample.
    """

    def __init__(self, resolution: Resolution, rate: float, first: int = 0) -> None:
        self._resolution, self._rate, self._first = resolution, rate, first
        self._block = max(min(_BLOCK_CELLS // resolution.fft, _BLOCK_SAMPLES // resolution.row), LONGEST)
        self._looks = max(0.9 * resolution.frames, 1)  # independent ones in a row, as the FFTs overlap
        self._input, self._done = SampleBuffer(), 0  # the latter in rows
        self._recent: list[Patch] = []

    def process(self, samples: Samples) -> list[Hop]:
        """The finder keeps `samples`, so do not change them afterwards."""
        self._input.append(usable(samples))
        hops = []
        while self._input.stop >= (stop := self._done + self._block + LONGEST) * self._resolution.row:
            hops += self._search(stop, stop - LONGEST)
        return hops

    def flush(self) -> list[Hop]:
        stop = -(-self._input.stop // self._resolution.row)
        return self._search(stop, stop) if stop >= SHORTEST else []

    def _search(self, stop: int, until: int) -> list[Hop]:
        """Look at the rows before `stop`, for hops that start before `until`."""
        row, margin = self._resolution.row, self._resolution.fft // 4
        first = max(min(self._done - 2 * ROWS_PER_HOP, stop - LONGEST), 0)
        rows = self._resolution.rows(self._input.read(first * row - margin, stop * row + margin))
        found = [p._replace(start=p.start + first, stop=p.stop + first) for p in find_patches(rows, self._looks)]
        found.sort(key=lambda patch: patch.start)
        # Two blocks may place a hop that starts at their border a little differently.
        fresh = [
            patch
            for patch in _joined(_without_splatter(found))
            if self._done - SHORTEST <= patch.start < until and not any(_same(patch, old) for old in self._recent)
        ]
        hops = [hop for patch in fresh if (hop := self._measure(patch))]
        self._done, self._recent = until, [patch for patch in fresh if patch.start >= until - 2 * SHORTEST]
        self._input.drop_before((until - LONGEST) * row - margin)
        return hops

    def _measure(self, patch: Patch) -> Hop | None:
        """Frequency, width and power, from one FFT of the hop's own samples."""
        resolution = self._resolution
        start, stop = round(patch.start * resolution.row), min(round(patch.stop * resolution.row), self._input.stop)
        size = _fast_length(min(stop - start, _MOST_ANALYSED))
        middle = (start + stop - size) // 2
        spectrum = fft.fft(self._input.read(middle, middle + size) * (_taper(size) * np.float32(resolution.gain)))
        edges = (np.array([patch.bins.start - 1.5, patch.bins.stop + 0.5]) / resolution.fft - 0.5) * size
        lines = np.arange(math.floor(edges[0]), math.ceil(edges[1]) + 1)
        power = (np.abs(spectrum.take(lines, mode="wrap")).astype(float) ** 2 / size - patch.noise) / size
        running = np.maximum.accumulate(power.cumsum())
        if power.sum() <= 0:
            return None
        low, high = np.interp(power.sum() * np.array([0.1, 0.9]), running, lines + 0.5)
        near = (np.abs(lines - (low + high) / 2) <= high - low + 1) * np.maximum(power, 0)
        return Hop(
            self._first + start,
            stop - start,
            (self._first + start) / self._rate,
            (stop - start) / self._rate,
            round(float(near @ lines / near.sum()) / size * self._rate, 3),
            round(float(high - low) / 0.8 / size * self._rate, 3),
            round(10 * math.log10(power.sum()) - 20 * math.log10(resolution.gain), 2),
        )


def _fast_length(count: int) -> int:
    """The longest FFT of at most `count` samples from a short list of fast ones."""
    unit = 1 << max(count.bit_length() - 4, 0)
    return count // unit * unit


def _same(patch: Patch, other: Patch) -> bool:
    overlap = patch.bins.start < other.bins.stop and other.bins.start < patch.bins.stop
    return overlap and abs(patch.start - other.start) < SHORTEST


def _without_splatter(patches: list[Patch]) -> list[Patch]:
    """Without a hop's side lobes, and the flashes of its abrupt start and end. `patches` are in order of starts."""

    def belongs(patch: Patch, hop: Patch) -> bool:
        reach = max(_SPLATTER_BINS, 2 * (hop.bins.stop - hop.bins.start))
        if patch.bins.start >= hop.bins.stop + reach or hop.bins.start >= patch.bins.stop + reach:
            return False
        length, shared = patch.stop - patch.start, min(patch.stop, hop.stop) - max(patch.start, hop.start)
        flash = length < min(2 * SHORTEST, (hop.stop - hop.start) / 2) and shared > -1
        touching = patch.bins.start <= hop.bins.stop + 1 and hop.bins.start <= patch.bins.stop + 1
        return flash or (shared > length / 2 and patch.power < (1 if touching else _SIDE_LOBE) * hop.power)

    return [p for n, p in enumerate(patches) if not any(belongs(p, hop) for hop in patches[max(n - 8, 0) : n + 9])]


def _joined(patches: list[Patch]) -> list[Patch]:
    """Where one hop ends as the next begins, both get the mean of the two estimates."""
    for number in range(1, len(patches)):
        before, after = patches[number - 1 : number + 1]
        if -1.5 < after.start - before.stop < 0.75:  # rows; a longer gap is a real one
            border = (before.stop + after.start) / 2
            patches[number - 1 : number + 1] = before._replace(stop=border), after._replace(start=border)
    return patches
