"""The signal processing behind `Channel`: filters, a drifting clock, and random processes that follow from a seed."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from gr_fhadv.waveform.modulation import rotations

Reals = NDArray[np.float64]
Paths = tuple[tuple[float, complex], ...]
CLOCK_REACH = 8  # interpolator taps on each side
CLOCK_STRETCH = 256  # samples over which a drifting delay counts as constant: a quarter sample at 1000 ppm
_MOST_DRIFT = 0.02  # samples by which the clock may drift within a segment of a filter, an error of -40 dB
PATH_REACH = 16  # taps on each side of a path, which keep its response flat over 90% of the sample rate
BAND_REACH = 64  # taps on each side of the receiver's filter, whose edges are then 3% of the sample rate wide
_TABLE = 256  # samples in the fine table of a tone
_KNOT_SECONDS = 20e-6  # phase noise is drawn this often, a fifth of the paper's symbol, and interpolated
_PAGE = 8192  # random values drawn at once; a page follows from its number, so a stream can be entered anywhere


def cut(iq: Tensor, first: int, count: int) -> Tensor:
    """iq[..., first : first + count], with zeros where that reaches outside."""
    before = min(max(-first, 0), count)
    inside = iq[..., max(first, 0) : max(first + count, 0)]
    after = count - before - inside.shape[-1]
    return functional.pad(inside, (before, after)) if before or after else inside


def _windowed_sinc(distance: Reals, reach: int, width: float = 1.0) -> Reals:
    """A Hann-windowed low-pass response, `width` of the sample rate wide, at these distances in samples."""
    window = np.cos(np.pi * distance / (2 * reach)) ** 2
    return np.where(np.abs(distance) <= reach, width * np.sinc(width * distance) * window, 0)


def path_taps(paths: Paths, rate: float) -> NDArray[np.complex128]:
    """The impulse response of (seconds, gain) paths, from PATH_REACH samples before time 0."""
    delays, gains = (np.array(column) for column in zip(*paths, strict=True))
    times = np.arange(-PATH_REACH, math.ceil(delays.max() * rate) + PATH_REACH + 1)
    return np.asarray(_windowed_sinc(times[:, None] - delays * rate, PATH_REACH) @ gains, np.complex128)


@lru_cache(maxsize=4)
def band_taps(lower: float, upper: float) -> NDArray[np.complex128]:
    """A filter for the band between two edges in cycles a sample, from BAND_REACH samples before time 0."""
    times = np.arange(-BAND_REACH, BAND_REACH + 1.0)
    return np.asarray(_windowed_sinc(times, BAND_REACH, upper - lower) * np.exp(1j * np.pi * (lower + upper) * times))


def _segments(iq: Tensor, starts: NDArray[np.int64], size: int, step: int) -> Tensor:
    """[..., len(starts), size] pieces of [..., n]. Each run of starts that lie `step` apart is taken as one view."""
    source = cut(iq, int(starts[0]), int(starts[-1] - starts[0]) + size)
    runs = np.split(starts - starts[0], np.flatnonzero(np.diff(starts) != step) + 1)
    views = [source[..., run[0] : run[-1] + size].unfold(-1, size, step) for run in runs]
    return torch.cat(views, -2) if len(views) > 1 else views[0]


def _interpolator(positions: Reals) -> tuple[NDArray[np.int64], Reals]:
    """For [n] fractional positions: the first sample that each needs, and [n, 2 * CLOCK_REACH] weights from it on."""
    whole = np.floor(positions).astype(np.int64)
    distance = np.arange(1 - CLOCK_REACH, CLOCK_REACH + 1) - (positions - whole)[:, None]
    return whole + 1 - CLOCK_REACH, _windowed_sinc(distance, CLOCK_REACH)


def interpolated(iq: Tensor, positions: Reals) -> Tensor:
    """[..., len(positions) * CLOCK_STRETCH]: a stretch of [..., n] from each of these fractional positions."""
    starts, weights = _interpolator(positions)
    taps = torch.from_numpy(weights).to(iq.device, torch.float32)[:, :, None, None]
    rows = torch.view_as_real(_segments(iq, starts, CLOCK_STRETCH + 2 * CLOCK_REACH, CLOCK_STRETCH))
    total = rows[..., :CLOCK_STRETCH, :] * taps[:, 0]
    for tap in range(1, 2 * CLOCK_REACH):
        total.addcmul_(rows[..., tap : tap + CLOCK_STRETCH, :], taps[:, tap])
    return torch.view_as_complex(total).flatten(-2)


def filtered(iq: Tensor, taps: NDArray[Any], first: float, count: int, drift: float = 0.0) -> Tensor:
    """[..., n] convolved with `taps` by overlap-save, and read at `count` positions first + i * (1 + drift)."""
    memory = len(taps) + 2 * CLOCK_REACH - 2
    size = 1 << (6 * memory).bit_length()
    step = min(size - memory, max(round(_MOST_DRIFT / abs(drift or 1e-12)), CLOCK_STRETCH))
    offsets = np.arange(0, count, step)
    starts, weights = _interpolator(first + offsets + (offsets + (step - 1) / 2) * drift)
    fractions = torch.from_numpy((weights if drift else weights[:1])[:, ::-1].copy()).to(iq.device, iq.dtype)
    response = torch.fft.fft(fractions, size).mul_(torch.from_numpy(np.fft.fft(taps, size) / size).to(fractions))
    spectra = torch.fft.fft(_segments(iq, starts + 1 - len(taps), size, step))
    convolved: Tensor = torch.fft.ifft(spectra.mul_(response), norm="forward")
    return convolved[..., memory : memory + step].flatten(-2)[..., :count]


def tone_sum(frequencies: Reals, amplitudes: NDArray[Any], start: int, count: int) -> Tensor:
    """[count] samples from `start` on of tones in cycles a sample, as one matrix product of two short tables."""
    coarse = rotations(np.outer(np.arange(start, start + count, _TABLE), frequencies)) * amplitudes.astype(np.complex64)
    fine = rotations(np.outer(frequencies, np.arange(_TABLE)))
    return (torch.from_numpy(coarse) @ torch.from_numpy(fine)).flatten()[:count]


def quantised(iq: Tensor, bits: int, full_scale: float) -> Tensor:
    """Rounding has no slope, so gradients pass straight through it."""
    step = full_scale / 2 ** (bits - 1)
    parts = torch.view_as_real(iq).clamp(-full_scale, full_scale - step)
    exact = parts.detach()
    rounded = (exact / step).round_().mul_(step)
    return torch.view_as_complex(parts + (rounded - exact) if parts.requires_grad else rounded)


def _paged(page: Callable[[int], Reals], first: int, stop: int) -> Reals:
    numbers = range(first // _PAGE, (stop - 1) // _PAGE + 1)
    return np.concatenate([page(number % (1 << 32)) for number in numbers])[first % _PAGE :][: stop - first]


@lru_cache(maxsize=4)
def _walk_page(seed: int, linewidth_hz: float, number: int) -> Reals:
    """A Wiener process in cycles, tilted by at most 3 Hz to end on a whole turn, where the next page starts."""
    spread = math.sqrt(linewidth_hz * _KNOT_SECONDS / (2 * math.pi))
    walk = np.random.default_rng((seed, 0, number)).normal(0, spread, _PAGE).cumsum()
    return np.asarray(walk - np.linspace(0, walk[-1] - round(walk[-1]), _PAGE))


def phase_noise(seconds: Reals, linewidth_hz: float, seed: int) -> Reals:
    """Cycles at these rising times. The phase's variance grows by 2 pi `linewidth_hz` rad^2 a second."""
    knots = seconds / _KNOT_SECONDS
    first, stop = math.floor(knots[0]), math.floor(knots[-1]) + 2
    walk = _paged(partial(_walk_page, seed, linewidth_hz), first, stop)
    return np.interp(knots, np.arange(first, stop), np.unwrap(walk, period=1))


def busy(slots: Reals, share: float, seed: int) -> NDArray[np.bool_]:
    """Whether another emitter is on at these rising times, counted in slots; it takes each with this probability."""
    numbers = np.floor(slots + np.random.default_rng((seed, 1)).random()).astype(np.int64)
    draws = _paged(lambda page: np.random.default_rng((seed, 2, page)).random(_PAGE), numbers[0], numbers[-1] + 1)
    return np.asarray(draws[numbers - numbers[0]] < share)
