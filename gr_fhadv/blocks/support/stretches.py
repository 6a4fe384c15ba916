"""Workers that treat a stream as unbroken stretches, each with a known rate and tuning."""

import time
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.base import Worker
from gr_fhadv.blocks.support.failure import tell
from gr_fhadv.blocks.support.tags import Tag
from gr_fhadv.errors import require
from gr_fhadv.waveform.modulation import Samples

MOST_BACKLOG = 0.2  # seconds


class StretchWorker(Worker):
    """A gap, retune or new rate ends one stretch and begins another. Tags override `rate` and `origin`.

    A `live` worker that falls MOST_BACKLOG behind real time skips input until it has caught up.
    """

    skipping_means = ""
    keeps_samples = True

    def __init__(self, name: str, rate: float, origin: float, live: bool = False, gives: Any = None) -> None:
        Worker.__init__(self, name, np.complex64, gives)
        require(rate > 0, "the sample rate must be above 0")
        self.rate, self.origin, self.live = float(rate), float(origin), live
        self.stretch_start: int | None = None
        self.seen = self.skipped = 0
        self._backlog, self._catching_up, self._told = 0.0, False, 0

    def begin(self) -> None:
        raise NotImplementedError

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        """`samples` are a copy if the worker `keeps_samples`, and else GNU Radio's own buffer."""
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def skip(self, samples: Samples, start: int, tags: list[Tag]) -> None:
        """What becomes of input that there is no time for."""

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        began, samples = time.perf_counter(), items.copy() if self.keeps_samples else items
        breaks = {t.offset for t in tags if t.key in keys.BREAKS}
        edges = sorted({start, *breaks, start + len(items)})
        for first, last in pairwise(edges):
            own = [t for t in tags if first <= t.offset < last]
            if first in breaks or self._catching_up:
                self.finish()
                told = {t.key: t for t in own if t.offset == first}
                self.rate = float(told[keys.RATE].python) if keys.RATE in told else self.rate
                self.origin = float(told[keys.ORIGIN].python) if keys.ORIGIN in told else self.origin
            if self._catching_up:
                self.skip(samples[first - start : last - start], first, own)
                self.skipped += last - first
                continue
            if self.stretch_start is None:
                self.stretch_start = first
                self.begin()
                began = time.perf_counter()
            self.feed(samples[first - start : last - start], own)
        self.seen += len(items)
        if self.live:
            self._backlog = max(self._backlog + time.perf_counter() - began - len(items) / self.rate, 0)
            self._catching_up = self._backlog > (0 if self._catching_up else MOST_BACKLOG)
            if self.skipped > 4 * self._told:  # at once, then ever more rarely
                self._report()

    def _report(self) -> None:
        self._told = self.skipped
        tell(f"{self.title} is slower than real time: {self.skipped} of {self.seen} samples {self.skipping_means}")

    def finish(self) -> None:
        if self.stretch_start is not None:
            self.end()
        self.stretch_start = None

    def stopping(self) -> None:
        if self.skipped > self._told:
            self._report()
