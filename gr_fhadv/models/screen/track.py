"""Measuring, for each class, the train of hops with its dwell and band that fits a window best."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from gr_fhadv.models.screen.view import Array, HopView, Picture

_QUARTERS = np.linspace(0, 1, 5)
_TIMINGS = 25  # tried in each hop, at most
_DYNAMIC_RANGE = 0.03  # of the strongest hop: what is weaker hardly counts in choosing a track
_LEAST_SALIENCE = 0.15  # of the best band's: an emptier band gets no track
_MEMORY_SYMBOLS = 2.5  # after which modulation has made the phase random


@dataclass(frozen=True)
class Tracks:
    """Each track cuts one `window` into slots of the dwell of class `label`, and follows one bin in each.

    The other arrays are [tracks, slots]:
    length: the share of the slot that lies in the window.
    power, noise: the bin's power above the noise, and that noise.
    evenness: the power of the slot's weakest quarter over the mean; about 1 if a hop fills the slot.
    lead: the bin's power over the strongest bin's, in the quarter where that is least.
    coherence: the bin's correlation from frame to frame; 1 for a tone, and 0 for a signal wider than the bin,
    or for a bin that lies between two signals.
    memory: the same over a few symbols; 1 for a tone, and 0 for a modulated one.
    frequency: in Hz. wander: how far the quarters' frequencies lie apart, in Hz.
    slot_of: [tracks, frames], each frame's slot.
    """

    window: Array
    label: Array
    length: Array
    power: Array
    noise: Array
    evenness: Array
    lead: Array
    coherence: Array
    memory: Array
    frequency: Array
    wander: Array
    slot_of: Array


def _salience(picture: Picture) -> torch.Tensor:
    """[rows + 1, batch, bins]: running sums over time of the amplitude of what is not steady, over the noise.

    By amplitude, unlike by power, a hop that lasts outweighs a stronger flash.
    """
    excess = (torch.from_numpy(picture.rows) - torch.from_numpy(picture.steady)[:, None]).relu_()
    scale = np.maximum(2 * picture.floor, _DYNAMIC_RANGE * picture.parts.max((1, 2))[:, None]) + np.float32(1e-30)
    amplitude = excess.mul_(torch.from_numpy(1 / scale)[..., None]).add_(1).sqrt_().transpose(0, 1)
    sums = amplitude.new_zeros(len(amplitude) + 1, *amplitude.shape[1:])
    torch.cumsum(amplitude, 0, out=sums[1:])
    return sums


@lru_cache(maxsize=256)
def _timings(rows: int, dwell: float) -> tuple[Array, Array, Array]:
    """The rows at which a first slot may begin [timings], all slots' edges [timings, slots + 1], and their lengths."""
    starts = np.arange(-dwell, 0, max(dwell / _TIMINGS, 1))
    edges = np.round(starts[:, None] + dwell * np.arange(math.ceil(rows / dwell) + 2)).clip(0, rows).astype(np.int64)
    return starts, edges, np.maximum(np.diff(edges), 1).astype(np.float32)[..., None]


def _search(view: HopView, picture: Picture) -> tuple[Array, Array, Array, Array]:
    """Each track's window and class, the frame at which its first slot begins, and its bins [tracks, slots]."""
    salience = _salience(picture)
    totals, slots = salience[-1].numpy(), math.ceil(picture.spectra.shape[1] / view.dwells.min()) + 1
    in_band = np.array([np.ptp(totals[:, view.columns[label]], axis=1) for label in view.classes])
    found = []
    for label, wanted in zip(view.classes, in_band >= _LEAST_SALIENCE * in_band.max(0), strict=True):
        if len(windows := wanted.nonzero()[0]):
            starts, edges, lengths = _timings(len(salience) - 1, view.dwells[label] / view.row_frames)
            at_edges = salience.numpy()[:, windows, view.columns[label]].take(edges, 0)
            sums = at_edges[:, 1:] - at_edges[:, :-1]  # [timings, slots, windows, bins]
            best = (torch.from_numpy(sums).amax(3).numpy() ** 2 / lengths).sum(1).argmax(0)  # by least squares
            chosen = sums[best, :slots, np.arange(len(windows))].argmax(2)
            bins = np.full((len(windows), slots), view.columns[label].start)
            bins[:, : chosen.shape[1]] += chosen
            found.append((windows, np.full(len(windows), label), starts[best] * view.row_frames, bins))
    windows, labels, first, bins = map(np.concatenate, zip(*found, strict=True))
    return windows, labels, first, bins


def follow_hops(view: HopView, picture: Picture) -> Tracks:
    """A track for each window and each class in whose band it holds something."""
    windows, labels, first, bins = _search(view, picture)
    frames, each = np.arange(picture.spectra.shape[1]), np.arange(len(bins))[:, None]
    dwell, first = view.dwells[labels][:, None], first[:, None]
    slot_of = ((frames + 0.5 - first) / dwell).astype(int)
    places = (windows[:, None] * len(frames) + frames) * view.bins + bins[each, slot_of]
    around = picture.spectra.take(places + np.array([-1, 0, 1])[:, None, None])
    series, lag = around[1], max(round(_MEMORY_SYMBOLS * view.rate / view.plan.symbol_rate / view.stride), 2)
    remembered = slot_of[:, lag:] == slot_of[:, :-lag]

    # Frames at a slot's edge may belong to its neighbour, so the quarters leave them out.
    guard = np.minimum(0.75 * view.row_frames + view.fft / view.stride / 2, dwell / 8)
    inner = dwell - 2 * guard
    cuts = (first + guard + dwell * np.arange(bins.shape[1]))[..., None] + inner[..., None] * _QUARTERS
    cuts = np.round(cuts).clip(0, len(frames) - 1).astype(int)
    sizes = cuts[..., 1:] - cuts[..., :-1]
    firsts = (cuts + len(frames) * each[..., None]).ravel()

    def by_quarter(values: Array) -> Array:
        """[..., tracks, frames] to sums [..., tracks, slots, 4]."""
        sums = np.add.reduceat(values.reshape(*values.shape[:-2], -1), firsts, -1)
        return np.asarray(sums.reshape(*values.shape[:-2], *cuts.shape)[..., :-1] * (sizes > 0))

    levels, products = np.zeros((6, *series.shape), np.float32), np.zeros((2, *series.shape), np.complex64)
    levels[:3] = around.real**2 + around.imag**2
    levels[3:5] = np.array([picture.floor[windows], picture.peak[windows]]).take(
        frames // view.row_frames, 2, mode="clip"
    )
    levels[5, :, :-lag] = remembered
    products[0, :, :-1] = series[:, 1:] * series[:, :-1].conj()
    products[1, :, :-lag] = series[:, lag:] * series[:, :-lag].conj() * remembered
    quarters, advances = by_quarter(levels).astype(float), by_quarter(products).astype(complex)
    count = np.maximum(sizes.sum(2), 1)
    sums, (advance, later) = quarters.sum(3), advances.sum(3)
    power = np.maximum(sums[1] - sums[3], 0.01 * sums[1] + 1e-60) / count
    counted = 2 * sizes >= inner[..., None] / 4
    size = np.maximum(sizes, 1)
    # A quarter gets the benefit of the doubt that its noise leaves: one standard deviation.
    weakest = np.where(counted, (quarters[1] - quarters[3] * (1 - size**-0.5)) / size, np.inf).min(2)
    frequency = view.frequency(bins, sums[:3], np.angle(advance) / (2 * np.pi))
    strays = view.frequency(bins[..., None], quarters[:3], np.angle(advances[0]) / (2 * np.pi)) - frequency[..., None]
    return Tracks(
        windows,
        labels,
        length=sizes.sum(2) / inner,
        power=power,
        noise=sums[3] / count,
        evenness=weakest / power,
        lead=np.where(counted, quarters[1] / (quarters[4] + 1e-60), np.inf).min(2),
        coherence=np.abs(advance) / count / power * (sums[1] > np.minimum(sums[0], sums[2])),
        memory=np.abs(later) / np.maximum(sums[5], 1) / power,
        frequency=frequency * view.rate,
        wander=np.ptp(strays * counted, axis=2) * view.rate,
        slot_of=slot_of,
    )
