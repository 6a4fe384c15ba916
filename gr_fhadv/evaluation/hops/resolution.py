"""Choosing the spectrogram that suits a capture's hops."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from gr_fhadv.errors import require
from gr_fhadv.recording.reader import Recording
from gr_fhadv.waveform.modulation import Samples

Array = NDArray[Any]
ROWS_PER_HOP = 20
_FFTS = tuple(1 << power for power in range(5, 13))
_LONGEST_ROW = 1 << 16  # samples; it bounds the memory that a block of rows needs
_PIECE, _PIECES = 1 << 17, 128  # the search for a signal reads so many samples at so many places
_PROBES = 1 << 20, 1 << 25  # samples from which the dwell is estimated; the second only if the first is too short
_PROBE_ROWS = 4096
_BROAD = 64  # bins; at the chosen resolution a hop covers under a quarter of that
_SHARP_ENOUGH = 0.6  # of the best contrast: longer FFTs than give this only cost resolution in time


def usable(samples: Samples) -> Samples:
    """With zeros for what is not finite. They then count as silence."""
    return samples if np.isfinite(samples.view(np.float32)).all() else np.where(np.isfinite(samples), samples, 0)


@dataclass(frozen=True)
class Resolution:
    """Hann FFTs of `fft` samples overlap by half; the mean of `frames` of them is one row of the spectrogram.

    gain: brings the samples near 1, so that their squares fit single precision.
    """

    fft: int
    frames: int
    gain: float = 1.0

    @property
    def row(self) -> int:
        """Samples from one row to the next."""
        return self.fft // 2 * self.frames

    def rows(self, samples: Samples) -> Array:
        """[n * row + fft / 2] samples to power [n, fft], lowest frequency first; white noise keeps its own power."""
        taper = np.sin(np.pi * (np.arange(self.fft) + 0.5) / self.fft) ** 2
        # Alternating signs put 0 Hz in the middle.
        taper *= self.gain / math.sqrt(self.frames * np.sum(taper**2)) * (-1) ** np.arange(self.fft)
        count = max((len(samples) - self.fft // 2) // self.row, 0)
        rows, step = np.empty((count, self.fft), np.float32), max(_PIECE // self.row, 1)
        for first in range(0, count, step):
            piece = samples[first * self.row : min(first + step, count) * self.row + self.fft // 2]
            frames = sliding_window_view(piece, self.fft)[:: self.fft // 2] * taper.astype(np.float32)
            squares = np.square(fft.fft(frames, overwrite_x=True).view(np.float32))
            sums = squares.reshape(-1, self.frames, 2 * self.fft).sum(1)
            rows[first : first + step] = sums[:, ::2] + sums[:, 1::2]
        return rows


def broad_level(rows: Array) -> Array:
    """[rows, bins] to the same: the level of what is far wider than a hop, such as a burst of noise."""
    width = min(_BROAD, rows.shape[1])
    some = rows[:, : rows.shape[1] // width * width].reshape(len(rows), -1, width)[..., ::4]
    medians = np.partition(some, some.shape[2] // 2)[..., some.shape[2] // 2]
    # A burst's edge lies somewhere in the next group of bins, so that takes its level too.
    return np.asarray(ndimage.maximum_filter1d(medians, 3, 1).repeat(width, 1))


def _changing(rows: Array) -> Array:
    """The power that comes and goes in a few bins: not steady carriers, noise, or bursts of it."""
    rest = np.maximum(rows - 4 * np.quantile(rows[:: max(len(rows) // 64, 1)], 0.25, 0).astype(np.float32), 0)
    return np.asarray(np.maximum(rest - 4 * broad_level(rest), 0))


def _contrast(samples: Samples, size: int, gain: float) -> float:
    """The power of the cell that holds the average signal's energy. It grows until a bin is as narrow as a hop."""
    rest = _changing(Resolution(size, 2, gain).rows(samples)).astype(float)
    return float(np.sum(rest**2) / max(rest.sum(), 1e-300))


def _dwell_rows(rows: Array) -> float | None:
    """From the spectrogram's autocorrelation in time, which falls in a straight line to zero at one dwell."""
    level = np.sqrt(_changing(rows))
    level = (level - level.mean(0))[:, np.argsort(-level.var(0))[:256]]
    spectrum = np.abs(fft.rfft(level, fft.next_fast_len(2 * len(level)), 0)) ** 2
    correlation = fft.irfft(spectrum.sum(1))[: len(level) // 4]
    # Overlapping FFTs correlate noise and modulation over two rows, so the line starts at the third.
    halved = np.flatnonzero(correlation[2:] < correlation[2:4].sum() / 4)
    return 2.0 * int(halved[0]) + 2 if len(halved) else None


def choose_resolution(recording: Recording, dwell: float | None = None) -> Resolution:
    """From the recording's liveliest part. dwell: how long a hop roughly lasts, in seconds, if known."""
    require(recording.count >= 4 * _FFTS[0], f"{recording.name} holds too few samples to measure: {recording.count}")
    require(dwell is None or dwell > 0, "the dwell must be above 0 seconds")
    best, start, gain = -1.0, 0, 1.0
    for first in range(0, recording.count, max(recording.count // _PIECES, _PIECE)):
        piece = usable(recording.read(first, _PIECE))
        if (peak := float(np.abs(piece.view(np.float32)).max())) > 1e-30 and len(piece) >= min(1024, recording.count):
            rest = _changing(Resolution(256 if len(piece) >= 1024 else _FFTS[0], 2, 1 / peak).rows(piece)).astype(float)
            if (activity := np.sum(rest**2) * peak**4) > best:
                best, start, gain = activity, first, 1 / peak

    samples = usable(recording.read(start, 2 * _PIECE))
    contrasts = {size: _contrast(samples, size, gain) for size in _FFTS if size <= max(len(samples) // 16, _FFTS[0])}
    size = next(size for size, contrast in contrasts.items() if contrast >= _SHARP_ENOUGH * max(contrasts.values()))
    hop = dwell * recording.sample_rate if dwell else _estimate_dwell(recording, start, size, gain)
    row = min(hop / ROWS_PER_HOP, _LONGEST_ROW)
    size = max(min(size, 1 << max(int(2 * row), 1).bit_length() - 1), _FFTS[0])
    return Resolution(size, max(round(2 * row / size), 1), gain)


def _estimate_dwell(recording: Recording, start: int, size: int, gain: float) -> float:
    """In samples, around sample `start`, with FFTs of about `size`."""
    for longest in _PROBES:
        count = min(longest, recording.count)
        first, size = min(start, recording.count - count), max(size // 2, _FFTS[0])
        probe = Resolution(size, max(2 * count // size // _PROBE_ROWS, 2), gain)
        step = probe.row * max(_PROBES[0] // probe.row, 1)
        pieces = (usable(recording.read(at, step + size // 2)) for at in range(first, first + count, step))
        rows = np.concatenate([probe.rows(piece) for piece in pieces])
        found = _dwell_rows(rows)
        if found and (found < len(rows) / 8 or count == recording.count):
            return found * probe.row
    return count / 4
