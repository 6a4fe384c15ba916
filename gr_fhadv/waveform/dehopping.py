"""Mixing hops down to a low rate, without the steady carriers (a DC spike, another emitter) that share the band."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from gr_fhadv.waveform.modulation import Samples, rotations

Reals = NDArray[np.float64]
_FRAMES = 24  # spectra that decide whether a carrier is steady: about one for each hop of a lead
_MOST_SPURS = 4
_PROMINENCE = 20  # over the typical bin; in noise alone, the bins' lower quartiles differ by a few times
_FAINTEST = 1e-4  # share of the strongest bin below which a carrier does no harm


def vertex(values: NDArray[Any], peak: int) -> float:
    """Where a parabola through the peak and its neighbours has its top."""
    left, middle, right = values.take([peak - 1, peak, peak + 1], mode="wrap")
    bend = left - 2 * middle + right
    return peak + (float(np.clip(0.5 * (left - right) / bend, -0.5, 0.5)) if bend < 0 else 0.0)


def _mixed_down(hops: Samples, frequencies: Reals, first: int) -> Samples:
    """[hops, n, step] samples from position `first`, each hop mixed down by its frequency and averaged: [hops, n]."""
    count, length, step = hops.shape
    frequencies = frequencies[:, None]
    fine = rotations(-frequencies * np.arange(step)) / np.float32(step)
    times = first + step * np.arange(count * length).reshape(count, length)
    return np.asarray((hops @ fine[:, :, None])[:, :, 0] * rotations(-frequencies * times))


def find_spurs(samples: Samples, size: int, bins: NDArray[np.int64], step: int) -> list[float]:
    """The frequencies, in cycles a sample, of the strongest carriers that last throughout these samples.

    size, bins: the length of an FFT that resolves half a channel, and its bins in which the link's noise lies.
    step: a number of samples over which a carrier half a bin off hardly turns.
    """
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = np.abs(fft.fft(frames[:: max(len(frames) // _FRAMES, 1)] * np.hanning(size).astype(np.float32))) ** 2
    steady = np.sort(power, 0)[len(power) // 4]  # hops and noise bursts come and go, and leave this untouched
    peaks = (steady > np.roll(steady, 1)) & (steady >= np.roll(steady, -1))
    peaks &= steady > max(_PROMINENCE * np.median(steady[bins]), _FAINTEST * power.max())
    spurs = []
    for peak in sorted(np.flatnonzero(peaks), key=lambda each: -steady[each])[:_MOST_SPURS]:
        slow = _mixed_down(samples.reshape(1, -1, step), np.array([peak / size]), 0)[0]
        spectrum = np.abs(fft.fft(slow, fft.next_fast_len(4 * len(slow))))
        near = np.abs(fft.fftfreq(len(spectrum))) <= step / size
        spurs.append(
            peak / size + ((vertex(spectrum, int((spectrum * near).argmax())) / len(spectrum) + 0.5) % 1 - 0.5) / step
        )
    return spurs


def dehop(hops: Samples, frequencies: Reals, first: int, spurs: list[float]) -> Samples:
    """[hops, n, step] samples to [hops, n] of baseband, with the spurs taken out.

    frequencies: each hop's, in cycles a sample. first: the position of the first sample, which sets the phases.
    """
    count, length, step = hops.shape
    baseband = _mixed_down(hops, frequencies, first)
    times = first + step * np.arange(count * length).reshape(count, length)
    for spur in spurs if count > 1 else []:
        amplitudes = np.pad(_mixed_down(hops, np.full(count, spur), first).mean(1), 1, "reflect")
        # A hop that lies on the spur would be mistaken for it, but the hops before and after lie elsewhere.
        amplitudes = (amplitudes[:-2] + amplitudes[2:]) / 2
        beat = (spur - frequencies)[:, None]
        leak = amplitudes * rotations(beat * np.arange(step)).mean(1)
        baseband -= leak[:, None] * rotations(beat * times)
    return baseband
