"""Reading a burst whose hops each have a gain and phase of their own, as multipath and phase noise make them.

Squaring a hop's BPSK symbols gives its phase, but only up to half a turn. The pulses settle that: each
reaches across the edge of its hop, so the first and last moments of a hop show the neighbouring hop's symbol
with this hop's phase. Comparing the two sightings of that symbol chains the hops together from the preamble on.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from gr_fhadv.waveform.modulation import Samples, matched, shape

Levels = NDArray[np.float32]
_NOISE_SYMBOLS = 3  # the noise is averaged over so many: few, since a noise burst can begin anywhere
_MOST_DOUBTS = 12  # a damaged payload then passes its CRC-32 at most once in a million times
_MOST_JOINS = 4  # for the header, whose CRC has only 16 bits
_UNLIKELY = 40.0  # a log-likelihood ratio; decisions that are surer than this are never overturned


class Reading(NamedTuple):
    """A burst's symbols as log-likelihood ratios, positive for +1.

    levels: [symbols]. joins: [hops - 1], how sure it is that each hop's sign fits the one before.
    power: of the signal. drift: the carrier offset that is left, in cycles a symbol.
    """

    levels: Levels
    joins: Levels
    power: float
    drift: float


def _both(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """The log-likelihood ratio that two signs are equal, by the min-sum rule: as sure as the less sure one."""
    return np.asarray(np.sign(first * second) * np.minimum(np.abs(first), np.abs(second)))


def read_hop_by_hop(baseband: Samples, oversampling: int, known: Levels) -> Reading:
    """baseband: [hops, symbols a hop * oversampling]. known: the levels, +-1, with which the burst begins."""
    hops = len(baseband)
    symbols = matched(baseband, oversampling).astype(np.complex128)
    turns = np.exp(-0.5j * np.angle((symbols**2).sum(1, keepdims=True)))
    symbols, aligned = symbols * turns, (baseband * turns).real
    decided = np.where(symbols.real < 0, -1, 1)
    own = shape(decided, oversampling)  # each hop's pulses alone, cut off at its edges
    gains = (aligned * own).sum(1, keepdims=True) / (own**2).sum(1, keepdims=True)
    rest = aligned - gains * own

    # What is left is the tail of the symbol before the hop, that of the symbol after it, and noise.
    outside = np.zeros((2, decided.shape[1] + 2))
    outside[0, 0] = outside[1, -1] = 1
    tails = shape(outside, oversampling)[:, oversampling:-oversampling]
    before, after = (rest @ tails.T * gains).T
    rest -= gains * np.sign([before, after]).T @ tails
    noise = uniform_filter1d(rest.ravel() ** 2, _NOISE_SYMBOLS * oversampling, mode="nearest")
    noise = np.maximum(noise[oversampling // 2 :: oversampling].reshape(hops, -1), 1e-4 * gains.max() ** 2 + 1e-60)
    levels = 2 * oversampling * gains * symbols.real / noise
    joins = _both(2 * after[:-1] / noise[:-1, -1], levels[1:, 0]) + _both(
        2 * before[1:] / noise[1:, 0], levels[:-1, -1]
    )

    # Known symbols give their hops' signs outright, and the chain goes on from the last of those.
    evidence = np.pad(known, (0, levels.size))[: levels.size].reshape(hops, -1) * levels
    anchored = min(max(len(known) // levels.shape[1], 1), hops)
    signs = np.where(evidence[:anchored].sum(1) < 0, -1, 1)
    chained = signs[-1] * np.where(joins[anchored - 1 :] < 0, -1, 1).cumprod()
    joins[: anchored - 1] = np.inf
    levels *= np.concatenate([signs, chained])[:, None]

    half = levels.shape[1] // 2
    wiped = symbols * decided
    turn = np.vdot(wiped[:, :half].sum(1), wiped[:, levels.shape[1] - half :].sum(1))
    drift = float(np.angle(turn)) / (2 * np.pi * (levels.shape[1] - half))
    return Reading(levels.ravel(), np.abs(joins), float(np.mean(gains**2)), drift)


def _doubts(reading: Reading, symbols: slice, most: int) -> list[tuple[float, slice]]:
    """The least sure decisions, on these symbols and on joins: how sure each is, and what a mistake in it flips."""
    levels = reading.levels
    doubts = [(abs(level), slice(at, at + 1)) for at, level in enumerate(levels[symbols].tolist(), symbols.start)]
    hop_symbols = len(levels) // (len(reading.joins) + 1)
    edges = range(hop_symbols, symbols.stop, hop_symbols)
    doubts += [(sure, slice(edge, None)) for edge, sure in zip(edges, reading.joins.tolist(), strict=False)]
    return sorted((doubt for doubt in doubts if doubt[0] < _UNLIKELY), key=lambda doubt: doubt[0])[:most]


def _flipped(levels: Levels, doubts: list[tuple[float, slice]], choice: int) -> Levels:
    """The levels with the other decision for each doubt whose bit is set in `choice`."""
    changed = levels.copy()
    for number, (_, symbols) in enumerate(doubts):
        if choice >> number & 1:
            changed[symbols] *= -1
    return changed


def other_joins(reading: Reading, stop: int) -> Iterator[Levels]:
    """The levels for each other way of deciding the most doubtful joins before symbol `stop`."""
    doubts = _doubts(reading, slice(stop, stop), _MOST_JOINS)
    return (_flipped(reading.levels, doubts, choice) for choice in range(1, 1 << len(doubts)))


def repaired(reading: Reading, covered: slice, syndrome: Callable[[Levels], int]) -> Levels | None:
    """The likeliest levels that pass a CRC, among those that differ only in doubtful decisions (list decoding).

    covered: the symbols that the CRC covers. syndrome: 0 if the CRC holds; linear in the bits, as a CRC is.
    """
    doubts = _doubts(reading, covered, _MOST_DOUBTS)
    syndromes, costs = np.array([syndrome(reading.levels)]), np.zeros(1)  # by `choice`, as in `_flipped`
    for number, (cost, _) in enumerate(doubts):
        change = syndromes[0] ^ syndrome(_flipped(reading.levels, doubts, 1 << number))
        syndromes, costs = np.concatenate([syndromes, syndromes ^ change]), np.concatenate([costs, costs + cost])
    costs[syndromes != 0] = np.inf
    return _flipped(reading.levels, doubts, int(costs.argmin())) if costs.min() < _UNLIKELY else None
