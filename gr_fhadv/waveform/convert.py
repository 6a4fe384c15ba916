"""Moving a stream between a radio's rate and tuning and the plan's."""

import math
from fractions import Fraction

import numpy as np
from scipy import fft

from gr_fhadv.errors import require
from gr_fhadv.waveform.modulation import Samples, tone
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import SampleBuffer, join

_FLAT = 0.95  # share of the lower rate's band that passes unchanged; the rest is a raised-cosine edge
_GUARD = 256  # samples of the lower rate that the filter reaches on each side: six periods of that edge's ringing
_WIDEST_RATIO = 1000


def rate_ratio(rate_in: float, rate_out: float) -> Fraction:
    """Output samples for each input sample, to within 8 ppm."""
    require(
        rate_in > 0 and 1 / _WIDEST_RATIO <= rate_out / rate_in <= _WIDEST_RATIO,
        f"cannot resample from {rate_in:g} to {rate_out:g} samples a second: over {_WIDEST_RATIO} times apart",
    )
    low, high = sorted(map(Fraction, (rate_in, rate_out)))
    ratio = (low / high).limit_denominator(1 << 16)
    return ratio if rate_out <= rate_in else 1 / ratio


def before_resampling(start: int, count: int, ratio: Fraction) -> tuple[int, int]:
    """Where these output samples lay in the input."""
    first, last = (round(position / ratio) for position in (start, start + count))
    return first, last - first


class Converter:
    """Resample, and move every frequency up by `shift_hz`, without delay and however the input is chunked.

    It works by overlap-save, with FFTs of different lengths in and out. Swapping the rates and negating the shift
    undoes it. In all, n samples give ceil(n * ratio).
    """

    def __init__(self, rate_in: float, rate_out: float, shift_hz: float = 0.0) -> None:
        self.ratio = rate_ratio(rate_in, rate_out)
        self._higher_rate = max(rate_in, rate_out)
        self.retune(shift_hz)
        up, down = self.ratio.numerator, self.ratio.denominator
        # A unit is `down` samples in and `up` out. A block is a power of two of them, about 32,768 samples long.
        guard = math.ceil(_GUARD / min(up, down))
        units = 1 << max(4 * guard - 1, (1 << 15) // max(up, down)).bit_length()
        self._guard, self._step = guard * down, (units - 2 * guard) * down
        self._guard_out, self._size_out = guard * up, units * up
        half = units * min(up, down) // 2
        edge = np.clip((np.arange(half) / half - _FLAT) / (1 - _FLAT), 0, 1)
        self._response = (np.cos(np.pi / 2 * edge) ** 2 * up / down).astype(np.float32)
        self._input = SampleBuffer()
        self._taken = self._given = 0

    def retune(self, shift_hz: float) -> None:
        # Shifting at the higher rate keeps the wanted band from wrapping around.
        self._shift = shift_hz / self._higher_rate

    def before(self, start: int, count: int) -> tuple[int, int]:
        return before_resampling(start, count, self.ratio)

    def _shifted(self, samples: Samples, start: int) -> Samples:
        return samples * tone(self._shift, start, len(samples)) if self._shift and len(samples) else samples

    def process(self, samples: Samples) -> Samples:
        if self.ratio == 1:
            self._given += len(samples)
            return self._shifted(samples, self._given - len(samples))
        self._input.append(samples)
        ready = range(self._taken, self._input.stop - self._step - self._guard + 1, self._step)
        converted = join([self._next_block() for _ in ready])
        self._input.keep_from(self._taken - self._guard)
        return converted

    def flush(self) -> Samples:
        owed = math.ceil(self._input.stop * self.ratio) - self._given
        return join([self._next_block() for _ in range(self._taken, self._input.stop, self._step)])[: max(owed, 0)]

    def _next_block(self) -> Samples:
        first = self._taken - self._guard
        block = self._input.read(first, self._taken + self._step + self._guard)
        if not np.isfinite(block.view(np.float32)).all():
            block = np.full_like(block, np.nan)  # what is made from bad samples stays marked as bad
        spectrum = fft.fft(self._shifted(block, first) if self.ratio < 1 else block)
        half, out = len(self._response), np.zeros(self._size_out, np.complex64)
        out[:half] = spectrum[:half] * self._response
        out[-half + 1 :] = spectrum[-half + 1 :] * self._response[:0:-1]
        samples: Samples = fft.ifft(out, overwrite_x=True)[self._guard_out : -self._guard_out]
        samples = self._shifted(samples, self._given) if self.ratio > 1 else samples
        self._taken += self._step
        self._given += len(samples)
        return samples


def centring_origin(plan: HopPlan, label: int | None = None) -> float:
    """The origin that puts the plan's bands, or one class's band, in the middle of a capture."""
    return -sum(plan.span if label is None else plan.classes[plan.check_class(label)].band) / 2


def _holds(band: tuple[float, float], rate: float, origin: float) -> bool:
    require(math.isfinite(origin), "the origin must be a finite number of Hz")
    return -rate / 2 <= band[0] + origin and band[1] + origin <= rate / 2


def check_bands_fit(plan: HopPlan | None, rate: float, origin: float, subject: str) -> None:
    """Refuse a stream that does not hold every band. `origin`: Hz from its centre to the plan's 0 Hz."""
    require(math.isfinite(origin), "the origin must be a finite number of Hz")
    if plan is None:
        return
    lower, upper = plan.span
    bands = f"the hop plan's bands ({lower / 1e6:g} to {upper / 1e6:g} MHz)"
    require(upper - lower <= rate, f"{subject}: {rate / 1e6:g} MS/s is too slow to hold {bands}")
    require(
        _holds(plan.span, rate, origin),
        f"{subject}: {bands} do not fit in {rate / 1e6:g} MS/s with their 0 Hz at {origin:g} Hz from the centre; "
        f"say where it lies with --origin HZ (--origin {centring_origin(plan):g} if they are centred)",
    )


def classes_held(plan: HopPlan, rate: float, origin: float, subject: str) -> tuple[int, ...]:
    """The classes whose whole band lies in a stream; a stream that holds none is refused.

    rate: the stream's, in samples a second. origin: Hz from its centre to the plan's 0 Hz. subject: its name.
    """
    lower, upper = plan.span
    if not origin and upper - lower <= rate:
        # 0 is also what a capture that does not state its origin gets. If this one is in fact centred on the
        # bands, reading half of it would mistake one band for the other.
        check_bands_fit(plan, rate, origin, subject)
    held = tuple(label for label, kind in enumerate(plan.classes) if _holds(kind.band, rate, origin))
    bands = sorted({kind.band for kind in plan.classes if kind.band[1] - kind.band[0] <= rate})
    require(bands, f"{subject}: {rate / 1e6:g} MS/s is too slow to hold any of the hop plan's bands")
    centred = [plan.span] if upper - lower <= rate else bands[:4]
    hints = (f"--origin {-(low + top) / 2:g} if {low / 1e6:g} to {top / 1e6:g} MHz is centred" for low, top in centred)
    require(
        held,
        f"{subject}: the hop plan's bands do not fit in {rate / 1e6:g} MS/s with their 0 Hz at {origin:g} Hz from the "
        f"centre; say where it lies with --origin HZ ({', '.join(hints)})",
    )
    return held
