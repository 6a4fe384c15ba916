"""Checking a stored or tagged signal power against the samples, since a gain changes them and not the number."""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import Burst

POWER_SPAN = 1 << 16  # samples that a check uses: 51 symbols of the paper's plan, whose mean power is steady to 5%
FEWEST_SAMPLES = 1 << 13  # with fewer, BPSK's own envelope would look like a gain
_TOLERANCE = 10**0.1  # 1 dB, which leaves room for a perturbation at a PSR of -10 dB
_FLOOR_ERROR = 0.06  # share of the noise power by which its estimate can be off, mostly at a filter's edges
_LIFT = 5  # more such error for each share of cells filled; covers a plan of four channels at any SNR
_PEAK = 8  # times the noise floor, which noise alone passes in one cell of 3,000
_BURSTS_CHECKED = 5
_BINS, _BANDS = 256, 16
_WINDOW = np.hanning(_BINS).astype(np.float32)


def _measured(samples: Samples) -> tuple[float, float, float]:
    """The total power without DC, that of the narrow or hopping signal in it, and how far off the latter can be.

    The error is infinite if the signal is buried in noise, or is as wide as noise.
    The noise is the median of the spectrogram in each sixteenth of the band, so it need not be white.
    """
    from scipy import fft  # only now, since `info` imports this module

    frames = samples[: len(samples) // _BINS * _BINS].reshape(-1, _BINS)
    frames = frames - frames.mean()
    cells = np.abs(fft.fft(frames * _WINDOW).T.reshape(_BANDS, -1)).astype(np.float64) ** 2 / (_WINDOW @ _WINDOW)
    middle = cells.shape[1] // 2
    floor = np.partition(cells, middle)[:, middle] / math.log(2)  # an exponential's median is ln 2 times its mean
    # A signal that fills many cells lifts the median. Noise alone passes 3 times its mean in e^-3 of them.
    filled = max(float(np.mean(cells > 3 * floor[:, None])) - math.exp(-3), 0)
    total, noise = float(np.mean(np.abs(frames) ** 2, dtype=np.float64)), float(floor.mean())
    in_peaks = float(cells[cells > _PEAK * floor[:, None]].sum()) / cells.size
    stands_out = total - noise > _FLOOR_ERROR * total and in_peaks > (total - noise) / 2
    return total, total - noise, (_FLOOR_ERROR + _LIFT * filled) * noise if stands_out else math.inf


def checked_power(stated: float, samples: Samples) -> float:
    """`stated` itself, unless the samples contradict it by over 1 dB; then the signal power that they show.

    stated: the clean signal's mean power, with full scale 1.
    samples: complex [n] from inside the burst, with or without noise. The first POWER_SPAN are used.
        Fewer than FEWEST_SAMPLES, silence and values that are not finite contradict nothing.
    """
    samples = samples[:POWER_SPAN]
    if len(samples) < FEWEST_SAMPLES or not np.isfinite(samples).all() or not samples.any():
        return stated
    total, signal, error = _measured(samples)
    if error == math.inf:  # only the total is known
        return stated if stated <= total * _TOLERANCE else total
    return stated if (signal - error) / _TOLERANCE <= stated <= (signal + error) * _TOLERANCE else signal


def power_gain(bursts: Sequence[Burst], read: Callable[[int, int], Samples], perturbed: bool = False) -> float:
    """The one factor by which a recording's stored powers are off, from a few bursts spread over it; usually 1.

    read: gives the samples for a start and a count.
    perturbed: whether it holds a perturbation, which may add as much power again as the signal has.
    """
    known = [burst for burst in bursts if burst.power and burst.power > 0 and burst.count >= FEWEST_SAMPLES]
    gains = []
    for burst in known[:: math.ceil(len(known) / _BURSTS_CHECKED) or 1]:
        stated, count = float(burst.power or 0), min(burst.count, POWER_SPAN)
        gains.append(checked_power(stated, read(burst.start + (burst.count - count) // 2, count)) / stated)
    gain = statistics.median_low(gains or [1.0])
    return 1.0 if perturbed and 1 < gain < 2 * _TOLERANCE else gain
