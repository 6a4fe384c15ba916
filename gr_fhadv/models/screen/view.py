"""The spectrogram on which hops are measured. Its resolution follows from the hop plan alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import digamma
from torch import Tensor

from gr_fhadv.compute import rows_per_batch
from gr_fhadv.models.front_end import hann_taps
from gr_fhadv.waveform.plan import HopPlan

Array = NDArray[Any]
_FRAMES_PER_SYMBOL = 5  # a hop then fits one bin, and its phase advances evenly from frame to frame
_OFFSET_CHANNELS = 2.5  # the carrier error allowed, in channel spacings: 26 ppm of 2.4 GHz in the paper's plan
_LEAST_BINS = 16  # across a band, so that most hops change bin
_ROWS_PER_HOP = 12  # in the fastest class: how finely the hops' timing is sought
_PARTS = 8  # of a window: several fit in the slowest hop, and each is long enough to even out the envelope
_HANN_SPREAD = 1.7  # a hop's power in all bins over that in its strongest: 1.5 on a bin's centre, 2.1 between two


@dataclass(frozen=True)
class Picture:
    """A batch of windows in time and frequency. All levels are powers in one bin.

    spectra: complex [batch, frames, bins]. rows: [batch, rows, bins], each the mean of a few frames.
    parts: the same in eighths of the window. steady: [batch, bins], what a bin keeps through all parts.
    floor, peak: [batch, rows], each row's noise and strongest bin. noise: [batch], the noise between any bursts of it.
    signal: [batch], all that stands clear of the floor, as if it were gathered in one hop.
    """

    spectra: Array
    rows: Array
    parts: Array
    steady: Array
    floor: Array
    peak: Array
    noise: Array
    signal: Array


def _pooled(values: Tensor, size: int) -> Tensor:
    """Means of `size` entries each along axis 1."""
    return torch.mean(values[:, : values.shape[1] // size * size].unflatten(1, (-1, size)), 2)


class HopView:
    """Hann FFTs of `fft` samples, `stride` apart, of which `bins` from `first_bin` on cover the plan's bands.

    rate: samples a second. classes: those whose bands the samples hold; `heard` are their bins.
    """

    def __init__(self, plan: HopPlan, rate: float, classes: Sequence[int]) -> None:
        self.plan, self.rate, self.classes = plan, rate, classes
        shortest_hop = rate / max(kind.hop_rate for kind in plan.classes)
        narrowest = min(kind.band[1] - kind.band[0] for kind in plan.classes)
        self.stride = max(round(min(rate / plan.symbol_rate / _FRAMES_PER_SYMBOL, shortest_hop / _ROWS_PER_HOP)), 1)
        # Bins narrower than the signal would no longer tell its centre.
        wanted = min(_LEAST_BINS * rate / narrowest, rate / plan.symbol_rate / 1.5, shortest_hop / 4)
        self.fft = max(self.stride * math.ceil(wanted / self.stride), _LEAST_BINS)
        self.row_frames = max(int(shortest_hop / self.stride / _ROWS_PER_HOP), 1)

        labels = range(len(plan.classes))
        self.spacings = np.array([plan.spacing(label) for label in labels])  # Hz
        self.dwells = np.array([rate / kind.hop_rate / self.stride for kind in plan.classes])  # frames
        margins = (_OFFSET_CHANNELS - 0.5) * self.spacings[:, None] * [-1, 1]
        self.bands = np.array([kind.band for kind in plan.classes]) + margins  # where hops may be heard, in Hz
        edges = np.round(self.bands / rate * self.fft).astype(int)
        self.first_bin = int(edges.min()) - 2  # a hop's frequency is read from its bin and both neighbours
        self.bins = int(edges.max()) + 3 - self.first_bin
        self.columns = [slice(first, last + 1) for first, last in (edges - self.first_bin).tolist()]
        own = [self.columns[label] for label in classes]
        first = min(each.start for each in own)
        self.heard = slice(first, min(max(each.stop for each in own), first + self.fft))  # no bin twice

    def spectra(self, iq: Tensor, stride: int) -> Tensor:
        """complex64 [batch, n] to [batch, frames, bins]. Tapering these few bins costs less than tapering samples."""
        frames, first = iq.unfold(1, self.fft, stride), (self.first_bin - 1) % self.fft
        band, stop = iq.new_empty(*frames.shape[:2], self.bins + 2), first + self.bins + 2
        rows = rows_per_batch(frames.shape[1] * self.fft, iq.device)  # so that their FFTs stay in the cache
        for some, own in zip(frames.split(rows), band.split(rows), strict=True):
            whole = torch.fft.fft(some)
            # The bands may wrap around the FFT's ends.
            torch.cat([whole[..., max(first - turn, 0) : stop - turn] for turn in range(0, stop, self.fft)], 2, out=own)
        return hann_taps(band)

    @property
    def noise_gain(self) -> float:
        """A bin's power for white noise of power 1: `hann_taps` has a gain of 4, and Hann's mean square is 3/8."""
        return 6.0 * self.fft

    def frequency(self, column: Array, powers: Array, advance: Array) -> Array:
        """In cycles a sample, from the `powers` below, in and above a bin, and its phase `advance` in cycles a frame.

        The advance is precise but ambiguous; interpolating between the bins tells which of its values applies.
        """
        below, middle, above = np.sqrt(powers)
        rough = (self.first_bin + column + 2 * (above - below) / (below + 2 * middle + above + 1e-30)) / self.fft
        return np.asarray((advance + np.round(rough * self.stride - advance)) / self.stride)

    def picture(self, spectra: Tensor, power: Tensor) -> Picture:
        """From spectra that lie `stride` apart, and their power."""
        rows = _pooled(power, self.row_frames)
        # The geometric mean is as good as the median at ignoring a few strong bins, and much faster.
        looks = max(self.row_frames * self.stride / self.fft, 1)
        floor = rows.log()[..., self.heard].mean(2).exp() * (looks / math.exp(digamma(looks)))
        size = max(rows.shape[1] // _PARTS, 1)
        parts = _pooled(rows, size)
        signal = (parts[..., self.heard] - 2 * _pooled(floor, size)[..., None]).relu().sum(2).mean(1) / _HANN_SPREAD
        noise = floor.kthvalue(floor.shape[1] // 3 + 1).values
        measured = spectra, rows, parts, parts.amin(1), floor, rows[..., self.heard].amax(2), noise, signal
        return Picture(*(each.cpu().numpy() for each in measured))
