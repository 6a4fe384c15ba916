"""The spectrogram of a hop plan's bands, and the colours of verdicts' outcomes."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from gr_fhadv.waveform.modulation import Samples

OUTCOME_COLOURS = {"right": "#0072b2", "wrong": "#d55e00", "no class": "#404040", "not scored": "#a8a8a8"}
LEVEL_RANGE = (3.0, 35.0)  # dB over the noise; at 10 dB SNR this shows both hops and a perturbation at -10 dB
_ROWS = 128  # 25 kHz each for the paper's plan, from frames of 40 microseconds


def colour_of(outcome: str | None) -> str:
    """The colour for what `evaluation.scoring.outcome` returns."""
    return OUTCOME_COLOURS.get(outcome or "not scored", OUTCOME_COLOURS["no class"])


def band_levels(samples: Samples, rate: float, lower: float, upper: float, columns: int) -> NDArray[np.float32]:
    """Power in dB over the median, [frequency, time], from `lower` to `upper` Hz off the samples' centre.

    samples: complex, [n], at `rate` samples a second. columns: about how many to average the frames into.
    """
    size = min(2 ** round(math.log2(_ROWS * rate / (upper - lower))), len(samples))
    pooled = max(len(samples) // (size * columns), 1)
    frames = samples[: len(samples) // (size * pooled) * size * pooled].reshape(-1, pooled, size)
    bins = np.arange(math.floor(lower / rate * size), math.ceil(upper / rate * size)) % size
    power = (np.abs(fft.fft(frames * np.hanning(size).astype(np.float32))[..., bins]) ** 2).mean(1).T
    floor = max(float(np.median(power)), float(power.max()) * 1e-5, 1e-30)  # a clean signal has no noise to go by
    return np.asarray(10 * np.log10(power / floor + 1e-3), np.float32)
