"""Workers that treat a stream as unbroken stretches, each with a known rate and tuning."""

import time
from typing import Any

import numpy as np

from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.failure import tell_loss
from gr_fhadv.blocks.support.tags import BURST, Tag, bursts_in
from gr_fhadv.blocks.support.tuning import Tuning
from gr_fhadv.blocks.support.worker import Worker
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan

MOST_BACKLOG = 0.2  # seconds
_KEPT_BY_STOCK_BLOCKS = 64  # samples; GNU Radio's channel model never gives out its last 8 to 16


class StretchWorker(Worker):
    """A gap, retune or new rate ends one stretch and begins another; a tag that shows no change does not.

    rate (samples a second), origin (Hz from the centre to the plan's 0 Hz): the user's parameters, which overrule
    the stream's tags, or None to follow those. usual_rate: the rate of a stream that has neither.
    live: once MOST_BACKLOG behind real time, skip input until caught up.
    """

    skipping_means = ""
    keeps_samples = True

    def __init__(
        self,
        name: str,
        rate: float | None,
        origin: float | None,
        live: bool = False,
        gives: Any = None,
        usual_rate: float = HopPlan.sample_rate,
    ) -> None:
        Worker.__init__(self, name, np.complex64, gives)
        self._tuning, self.live = Tuning(name, usual_rate, rate, origin), live
        self.seen = self.skipped = self._told = 0
        StretchWorker.reset(self)

    def reset(self) -> None:
        self._tuning.reset()
        self.rate, self.origin = self._tuning.rate, self._tuning.origin or 0.0
        self.stretch_start: int | None = None
        self._backlog, self._catching_up = 0.0, False
        self._last_burst: Tag | None = None
        self._position = 0

    def begin(self) -> None:
        """A stretch begins at offset `stretch_start`, with `rate` and `origin`."""

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        """`samples` are a copy if the worker `keeps_samples`, and else GNU Radio's own buffer."""
        raise NotImplementedError

    def end(self) -> None:
        """The stretch has ended: give out all that is held back."""

    def skip(self, samples: Samples, start: int, tags: list[Tag]) -> None:
        """What becomes of input that there is no time for."""

    def take(self, items: Items, start: int, tags: list[Tag]) -> None:
        began, samples = time.perf_counter(), items.copy() if self.keeps_samples else items
        for first, last, own, broken, _ in self._tuning.pieces(start, start + len(items), tags):
            if broken or self._catching_up:
                self.finish()
            self.rate, self.origin = self._tuning.rate, self._tuning.origin or 0.0
            self._last_burst = next((each for each in reversed(own) if each.key == BURST), self._last_burst)
            if self._catching_up:
                self.skip(samples[first - start : last - start], first, own)
                self.skipped += last - first
                continue
            if self.stretch_start is None:
                self.stretch_start = first
                self.begin()
                began = time.perf_counter()
            self.feed(samples[first - start : last - start], own)
        self.seen, self._position = self.seen + len(items), start + len(items)
        if self.live:
            self._backlog = max(self._backlog + time.perf_counter() - began - len(items) / self.rate, 0)
            self._catching_up = self._backlog > (0 if self._catching_up else MOST_BACKLOG)
            if self.skipped > 4 * self._told:  # at once, then ever more rarely
                self._report()

    def idle(self) -> None:
        """A stream's end does not cross stock ZMQ blocks, so a pause ends a packet, unless a burst is under way."""
        if not self._last_burst or bursts_in([self._last_burst])[0].stop <= self._position + _KEPT_BY_STOCK_BLOCKS:
            self.release()

    def _report(self) -> None:
        self._told = self.skipped
        tell_loss(self.title, f"slower than real time; {self.skipped} of {self.seen} samples {self.skipping_means}")

    def finish(self) -> None:
        if self.stretch_start is not None:
            self.end()
        self.stretch_start = None

    def stopping(self) -> None:
        if self.skipped > self._told:
            self._report()
