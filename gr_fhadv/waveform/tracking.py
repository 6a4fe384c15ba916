"""Predicting each hop's phase from carrier phase, carrier offset, delay and clock error.

A delay of one sample turns distant channels against each other by most of a radian, far less than the
preamble's timing can resolve. So several Kalman filters run at once, one for each way of adding whole
turns to the phases seen so far, until the hops have ruled out all but one.
"""

import math

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
_MOST_HYPOTHESES = 256  # bounds the time spent on a burst that no hypothesis fits
_RIPPLE = 0.1**2  # rad^2 by which a real radio's phase strays from a pure delay
_HOPELESS = 14.0  # a hypothesis this far behind the best in log-likelihood, a million to one, is dropped


class PhaseTracker:
    """Time is in symbols and frequency in cycles a symbol, counted from the middle of the band."""

    def __init__(self, hop_symbols: int) -> None:
        # State: phase (rad), offset (cycles a symbol), delay (symbols), clock error (a ratio).
        # At first any phase is possible, and the others are as far off as the preamble leaves them at 4 dB Eb/N0,
        # or as cheap crystals are. The process noise, for each root of a symbol, allows 0.025 rad in a 1 ms hop.
        self._covariance = np.diag([30.0, 0.2 / hop_symbols**1.5, 0.035, 30e-6]) ** 2
        self._transition = np.eye(4)
        self._transition[0, 1], self._transition[2, 3] = 2 * math.pi * hop_symbols, hop_symbols
        self._process_noise = np.diag([0.008, 2e-5, 1e-6, 1e-9]) ** 2 * hop_symbols
        self._states = np.zeros((1, 4))
        self._scores = np.zeros(1)
        self._steps: list[tuple[NDArray[np.int64], Reals]] = []

    def update(self, frequency: float, phase: float, period: float, variance: float) -> None:
        """Take in the next hop's measured `phase`, which is known only up to multiples of `period`."""
        observation = np.array([1, 0, 2 * math.pi * frequency, 0])
        covariance = self._transition @ self._covariance @ self._transition.T + self._process_noise
        states = self._states @ self._transition.T
        coupling = covariance @ observation
        uncertainty = float(observation @ coupling) + variance
        innovation = (phase - states @ observation + period / 2) % period - period / 2
        scores, parents = self._scores, np.zeros(1, np.int64)
        # Branch into the whole turns within 3.5 standard deviations, unless one hypothesis is left and is sure.
        if self._steps and (len(states) > 1 or 4 * math.sqrt(uncertainty) > period / 2):
            turns = min(math.ceil(3.5 * math.sqrt(uncertainty) / period), 64)
            options = innovation[:, None] + period * np.arange(-turns, turns + 1)
            scores = (scores[:, None] - options**2 / (2 * uncertainty)).ravel()
            kept = np.flatnonzero(scores > scores.max() - _HOPELESS)
            kept = kept[np.argsort(-scores[kept])[:_MOST_HYPOTHESES]]
            parents, innovation, scores = kept // options.shape[1], options.ravel()[kept], scores[kept]
            states = states[parents]
        gain = coupling / uncertainty
        self._states, self._scores = states + innovation[:, None] * gain, scores
        self._covariance = covariance - gain[:, None] * coupling
        self._steps.append((parents, self._states @ observation))

    def phases(self) -> Reals:
        """[hops] radians, along the likeliest hypothesis."""
        phases, index = [], 0
        for parents, estimates in reversed(self._steps):
            phases.append(estimates[index])
            index = parents[index]
        return np.array(phases[::-1])

    @property
    def offset(self) -> float:
        return float(self._states[0, 1])


def track_phases(
    symbols: NDArray[np.complex128], frequencies: Reals, known: NDArray[np.float32]
) -> tuple[Reals, float]:
    """Each hop's phase in radians, and the carrier offset in cycles a symbol.

    symbols: [hops, n]. frequencies: [hops], in cycles a symbol from the middle of the band.
    known: the levels with which the burst begins. They give a hop's phase outright, whereas squaring, which
    removes unknown symbols, loses half a turn.
    """
    count = symbols.shape[1]
    known_hops = len(known) // count
    phases = np.angle((symbols**2).sum(1)) / 2
    phases[:known_hops] = np.angle((symbols[:known_hops] * known[: known_hops * count].reshape(-1, count)).sum(1))
    aligned = symbols * np.exp(-1j * phases)[:, None]
    across, along = np.mean(aligned.imag**2), np.mean(aligned.real**2)
    noise_ratio = float(np.clip(across / max(along - across, 1e-60), 1e-6, 10))
    # The variance of a squaring estimator, with 30% more for the noise that fitting the phases has hidden.
    variance = 1.3 * noise_ratio * (1 + noise_ratio) / count + _RIPPLE
    tracker = PhaseTracker(count)
    for hop, (frequency, phase) in enumerate(zip(frequencies.tolist(), phases.tolist(), strict=True)):
        tracker.update(frequency, phase, 2 * math.pi if hop < known_hops else math.pi, variance)
    return tracker.phases(), tracker.offset
