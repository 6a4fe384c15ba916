"""Pulse shaping and hopping carriers, shared by transmitter, receiver and training windows."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Samples = NDArray[np.complex64]
ROLL_OFF = 0.5  # the paper gives no pulse; this one fills 15 kHz of a 25 kHz channel
PULSE_REACH = 5  # symbols on each side of a pulse's own


@lru_cache(maxsize=256)
def pulse_table(symbol_samples: int, roll_off: float = ROLL_OFF) -> NDArray[np.float32]:
    """[2 * PULSE_REACH + 1, symbol_samples]: a root-raised-cosine pulse that gives unit signal power."""
    count = (2 * PULSE_REACH + 1) * symbol_samples
    # The formula is 0/0 at three points, which the tiny shift avoids.
    time = (np.arange(count) + 0.5 - count / 2) / symbol_samples + 1e-8
    slope = 4 * roll_off * time
    pulse = np.sin(np.pi * time * (1 - roll_off)) + slope * np.cos(np.pi * time * (1 + roll_off))
    pulse /= np.pi * time * (1 - slope**2)
    pulse *= math.sqrt(symbol_samples / np.sum(pulse**2))
    return np.asarray(pulse, np.float32).reshape(-1, symbol_samples)


def _spans(values: NDArray[Any], padding: int, length: int) -> NDArray[Any]:
    """[..., n] to [..., positions, length]: a sliding window over the values, with zeros on both sides."""
    zeros = np.zeros((*values.shape[:-1], padding), values.dtype)
    return sliding_window_view(np.concatenate([zeros, values, zeros], -1), length, -1)


def shape(symbols: NDArray[Any], symbol_samples: int, roll_off: float = ROLL_OFF) -> NDArray[np.float32]:
    """[..., n] symbols of +-1 to [..., n * symbol_samples] of baseband. A roll-off of 0 means rectangular pulses."""
    levels = symbols.astype(np.float32)
    if not roll_off:
        return np.repeat(levels, symbol_samples, -1)
    neighbours = _spans(levels, PULSE_REACH, 2 * PULSE_REACH + 1)[..., ::-1]
    pulses = neighbours.reshape(-1, 2 * PULSE_REACH + 1).copy() @ pulse_table(symbol_samples, roll_off)
    return np.asarray(pulses).reshape(*symbols.shape[:-1], -1)


def matched(baseband: Samples, symbol_samples: int) -> Samples:
    """The matched filter: [..., n * symbol_samples] of baseband to [..., n] symbols."""
    pulse = pulse_table(symbol_samples).ravel() / symbol_samples
    spans = _spans(baseband, PULSE_REACH * symbol_samples, len(pulse))[..., ::symbol_samples, :]
    return np.asarray(np.ascontiguousarray(spans) @ pulse.astype(np.complex64))


def rotations(cycles: NDArray[Any]) -> Samples:
    """exp(2j pi cycles), with whole turns removed before the step down to single precision."""
    angles = (2 * np.pi * (cycles - np.floor(cycles))).astype(np.float32)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def tones(frequencies: NDArray[Any], phases: NDArray[Any], length: int) -> Samples:
    """[n, length] unit tones, from [n] frequencies in cycles a sample and [n] start phases in cycles."""
    # A product of two short tables costs a fraction of a sine and cosine for each sample.
    # A step that divides the length leaves nothing to cut off, which would take a copy.
    step = next((size for size in (256, 320, 200) if length % size == 0), 256)
    fine = rotations(frequencies[:, None] * np.arange(step))
    coarse = rotations(frequencies[:, None] * np.arange(0, length, step) + phases[:, None])
    product: Samples = coarse[:, :, None] * fine[:, None, :]
    return product.reshape(len(frequencies), -1)[:, :length]


def tone(frequency: float, start: int, length: int) -> Samples:
    """[length] of a unit tone (cycles a sample) whose phase is zero at sample 0, from sample `start` on."""
    return np.ravel(tones(np.array([frequency]), np.array([frequency * start]), length))


def coherent_hops(frequencies: NDArray[Any], hop_samples: int) -> Samples:
    """[n * hop_samples] of carrier, as if every channel's oscillator had run since sample 0."""
    starts = np.arange(len(frequencies)) * hop_samples
    return np.ravel(tones(frequencies, frequencies * starts, hop_samples))
