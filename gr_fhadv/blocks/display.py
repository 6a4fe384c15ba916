"""A Qt display of the experiment: the bands, the verdicts, the share wrong and the friendly link's packets."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import Tag, bursts_in, from_pmt
from gr_fhadv.errors import require
from gr_fhadv.evaluation.watch import Watch
from gr_fhadv.models.verdict import Verdict
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan

_MOST_DETAIL, _MOST_HISTORY = 1.0, 60.0  # seconds


class _Watching(StretchWorker):
    def __init__(self, watch: Watch, rate: float | None, origin: float | None, usual_rate: float) -> None:
        StretchWorker.__init__(self, "display", rate, origin, usual_rate=usual_rate)
        self._watch = watch

    def reset(self) -> None:
        StretchWorker.reset(self)
        self._watch.reset()

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._watch.hear(samples, bursts_in(tags), self.rate, self.origin)


class _Listening(Worker):
    """Messages have a worker of their own, since they may go on after the stream has ended."""

    def __init__(self, watch: Watch, classes: int) -> None:
        Worker.__init__(self, "display")
        self._watch, self._classes = watch, classes
        self.accept("verdicts", self._hear_verdict)
        self.accept("packets", self._hear_packet)

    def _hear_verdict(self, message: Any) -> None:
        said = from_pmt(message)
        count = len(said["probabilities"])
        require(count == self._classes, f"the model has {count} classes, not {self._classes}; give its class names")
        self._watch.add_verdict(Verdict(**{each.name: said.get(each.name) for each in fields(Verdict)}))

    def _hear_packet(self, message: Any) -> None:
        packet = from_pmt(message)
        self._watch.add_packet(packet["sample_start"], packet["sample_count"], packet["label"], packet["crc_ok"])


class display(Block):
    """Connect the stream that the listener hears, a classifier's "verdicts" and a receiver's "packets".

    detail: seconds in the spectrogram. history: seconds of verdicts and packets, over which the shares are taken.
    names: the model's classes; empty takes the plan's. True classes come from the stream's burst tags.
    sample_rate (samples a second), origin (Hz from the centre to the plan's 0 Hz): None follows the stream's tags.
    plan: whose bands are shown; None is the paper's.
    """

    def __init__(
        self,
        detail: float = 0.04,
        history: float = 1.0,
        names: Sequence[str] = (),
        sample_rate: float | None = None,
        origin: float | None = None,
        plan: HopPlan | str | None = None,
    ) -> None:
        require(1e-3 <= detail <= _MOST_DETAIL, f"the detail must be from 0.001 to {_MOST_DETAIL:g} seconds")
        require(detail <= history <= _MOST_HISTORY, f"the history must be from the detail to {_MOST_HISTORY:g} seconds")
        self._plan, self.watch = choose_plan(plan), Watch(detail, history)
        self._names = tuple(names) or self._plan.labels
        self._listening = _Listening(self.watch, len(self._names))
        Block.__init__(self, "display", np.complex64)
        self.install(_Watching(self.watch, sample_rate, origin, self._plan.sample_rate))
        self.listen("verdicts", self._listening)
        self.listen("packets", self._listening)

    def qwidget(self) -> Any:
        """A new Qt widget that redraws itself, and holds still while the mouse button is down on it."""
        from matplotlib.figure import Figure

        from gr_fhadv.blocks.support.canvas import Canvas
        from gr_fhadv.reports.live import LiveView

        figure = Figure()
        view = LiveView(figure, self._plan.span, self._names, self.watch.detail, self.watch.history)
        return Canvas(figure, lambda: view.show(self.watch.moment()))
