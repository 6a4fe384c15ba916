"""A recording as a model or receiver needs it: at their rate, with the plan's 0 Hz in the middle."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from gr_fhadv.errors import require
from gr_fhadv.recording.reader import CHUNK, Recording
from gr_fhadv.recording.stretches import Stretch
from gr_fhadv.waveform.convert import Converter, before_resampling, classes_held, rate_ratio
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.retuned import Finder, Finding, Retuned
from gr_fhadv.waveform.stream import Burst, whole

_SETTLING = 512  # samples of the lower rate that a resampler needs around a piece


@dataclass(frozen=True)
class Tuned:
    """One unbroken stretch at `rate`; positions count from its start. `origin` is in Hz from the centre."""

    recording: Recording
    stretch: Stretch
    rate: float
    origin: float
    classes: tuple[int, ...] = ()  # those of the plan whose whole band the capture holds

    @cached_property
    def ratio(self) -> Fraction:
        return rate_ratio(self.recording.sample_rate, self.rate)

    @property
    def count(self) -> int:
        return math.ceil((self.stretch.stop - self.stretch.start) * self.ratio)

    def converter(self) -> Converter:
        return Converter(self.recording.sample_rate, self.rate, -self.origin)

    def file_chunks(self, size: int = CHUNK) -> Iterator[Samples]:
        """The stretch as it is stored, in pieces that stay within `size` samples after resampling."""
        return self.recording.chunks(self.stretch.start, self.stretch.stop, math.ceil(size / max(float(self.ratio), 1)))

    def findings(self, stage: Finder[Finding], size: int = CHUNK) -> Iterator[Finding]:
        """What a stage at `rate` finds in the stretch, with positions in the file's own samples.

        size: the most samples that the stage is given at a time.
        """
        retuned = Retuned(stage, self.recording.sample_rate, self.rate, self.origin, self.stretch.start)
        for chunk in self.file_chunks(size):
            yield from retuned.process(chunk)
        yield from retuned.flush()

    def read(self, start: int, count: int) -> Samples:
        """A piece from anywhere; its phase is arbitrary if the stretch needs shifting."""
        ratio, stretch = self.ratio, self.stretch
        margin = 0 if ratio == 1 else math.ceil(_SETTLING / min(float(ratio), 1))
        first = max(math.floor(start / ratio) - margin, 0)
        last = min(math.ceil((start + count) / ratio) + margin, stretch.stop - stretch.start)
        samples = whole(self.converter(), self.recording.read(stretch.start + first, last - first))
        return samples[min(start - round(first * ratio), len(samples) - count) :][:count]

    def in_file(self, start: int, count: int) -> tuple[int, int]:
        """The start and count, in the file's own samples, of a piece at `rate`."""
        start, count = before_resampling(start, count, self.ratio)
        return self.stretch.start + start, min(count, self.stretch.stop - self.stretch.start - start)

    @property
    def file_bursts(self) -> list[Burst]:
        """Counted from the stretch's start, at the file's rate."""
        edges = self.stretch.start, self.stretch.stop
        return [burst.within(*edges) for burst in self.recording.truth.overlapping(*edges)]

    @property
    def bursts(self) -> list[Burst]:
        """The true classes, counted from the stretch's start, at `rate`."""
        return [burst.resampled(self.ratio) for burst in self.file_bursts]


def tune(
    recording: Recording, plan: HopPlan | None, rate: float | None, origin: float | None = None, error_hz: float = 0.0
) -> list[Tuned]:
    """Each unbroken stretch, resampled and shifted. A capture that holds none of the plan's bands is refused.

    rate: samples a second; None keeps the recording's.
    origin: Hz from the capture's centre to the plan's 0 Hz; by default as stored, or else 0.
    error_hz: a carrier offset to take out, as the friendly receiver measures it.
    """
    require(recording.count, f"{recording.name} is empty: it holds no samples")
    tuned = []
    for stretch in recording.stretches:
        offset = (stretch.origin or 0.0) if origin is None else origin
        require(math.isfinite(offset), "the origin must be a finite number of Hz")
        held = classes_held(plan, recording.sample_rate, offset, recording.name) if plan else ()
        tuned.append(Tuned(recording, stretch, rate or recording.sample_rate, offset + error_hz, held))
    return tuned
