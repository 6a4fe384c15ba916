"""What every stage knows about a stream: samples by absolute position, and the bursts that lie in them."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from gr_fhadv.waveform.modulation import Samples


def join(parts: Sequence[Samples]) -> Samples:
    filled = [part for part in parts if len(part)]
    return filled[0] if len(filled) == 1 else np.concatenate(filled or [np.zeros(0, np.complex64)])


def whole(stage: Any, samples: Samples, *bursts: "Iterable[Burst]") -> Samples:
    """All that a stage with `process` and `flush` makes of one finite stream; an attack also takes bursts."""
    return join([stage.process(samples, *bursts), stage.flush()])


class SampleBuffer:
    """A sliding part of a stream. It keeps the arrays that it is given, so do not change them afterwards."""

    def __init__(self) -> None:
        self._chunks: deque[Samples] = deque()
        self._start = 0
        self.stop = 0

    def append(self, samples: Samples) -> None:
        if len(samples):
            self._chunks.append(np.require(samples, np.complex64, ["C", "W"]))
            self.stop += len(samples)

    def read(self, start: int, stop: int) -> Samples:
        """Samples start .. stop, with zeros for any that are not held; a view where one chunk has all."""
        parts = [np.zeros(max(min(self._start, stop) - start, 0), np.complex64)]
        position = self._start
        for chunk in self._chunks:
            if position >= stop:
                break
            parts.append(chunk[max(start - position, 0) : stop - position])
            position += len(chunk)
        parts.append(np.zeros(max(stop - max(self.stop, start), 0), np.complex64))
        return join(parts)

    def drop_before(self, position: int) -> None:
        while self._chunks and self._start + len(self._chunks[0]) <= position:
            self._start += len(self._chunks.popleft())

    def keep_from(self, position: int) -> None:
        """As `drop_before`, but copy what stays of the array given last, so that its owner may reuse it."""
        self.drop_before(position)
        if self._chunks:
            unwanted = max(position - self._start, 0) if len(self._chunks) == 1 else 0
            self._chunks[-1] = self._chunks[-1][unwanted:].copy()
            self._start += unwanted


@dataclass(frozen=True)
class Burst:
    """The truth about `count` samples from `start`.

    label: the true class. power: the clean signal's mean power, if known.
    sequence, nonce: the header fields that identify a burst of ours.
    condition: how a transmitter that interleaves experiments treated it.
    pattern: which of the transmitter's recurring hop patterns it follows; None for fresh hops.
    """

    start: int
    count: int
    label: int
    power: float | None = None
    sequence: int | None = None
    nonce: int | None = None
    condition: str | None = None
    pattern: int | None = None

    @property
    def stop(self) -> int:
        return self.start + self.count

    def resampled(self, ratio: Fraction) -> "Burst":
        start, stop = round(self.start * ratio), round(self.stop * ratio)
        return replace(self, start=start, count=stop - start)

    def within(self, start: int, stop: int) -> "Burst":
        """The part that lies in start .. stop, counted from `start`."""
        first = max(self.start, start)
        return replace(self, start=first - start, count=min(self.stop, stop) - first)


class BurstIndex:
    """Bursts that do not overlap, found by position in logarithmic time."""

    def __init__(self, bursts: Iterable[Burst] = ()) -> None:
        self._bursts: list[Burst] = []
        self.extend(bursts)

    def extend(self, bursts: Iterable[Burst]) -> None:
        for burst in bursts:
            insort(self._bursts, burst, key=lambda known: known.start)

    def overlapping(self, start: int, stop: int) -> list[Burst]:
        first = bisect_right(self._bursts, start, key=lambda known: known.stop)
        return self._bursts[first : bisect_left(self._bursts, stop, key=lambda known: known.start)]

    def filling(self, start: int, stop: int) -> Burst | None:
        """The burst that covers all of start .. stop: only such a window is scored."""
        return next((b for b in self.overlapping(start, stop) if b.start <= start and b.stop >= stop), None)

    def drop_before(self, position: int) -> None:
        del self._bursts[: bisect_right(self._bursts, position, key=lambda known: known.stop)]
