"""The stage after a receiving radio."""

import json
import math
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.radio.device import RATE_TOLERANCE, Radio
from gr_fhadv.blocks.support.radio.losses import Losses, ReceiveClock
from gr_fhadv.blocks.support.radio.watchdog import Watchdog
from gr_fhadv.blocks.support.tags import Tag, tag
from gr_fhadv.blocks.support.worker import Worker
from gr_fhadv.errors import require
from gr_fhadv.waveform.convert import classes_held
from gr_fhadv.waveform.plan import HopPlan

_RADIOS_OWN = {keys.RATE, keys.FREQUENCY, keys.TIME, keys.GAP}


class Incoming(Worker):
    """Replaces a radio's tags by ours: its tuning, its settings, the true time, and a gap at each overflow.

    gr-soapy and gr-uhd tag the first sample, and show an overflow only by tagging again. Their rx_time, if they give
    one, is usually the radio's own counter. `frequency` is where the plan's 0 Hz lies on the air, and `centre` where
    the radio is tuned unless its tags say, both in Hz. `facts` become the fhadv_radio tag.
    """

    def __init__(
        self,
        name: str,
        plan: HopPlan,
        rate: float,
        frequency: float,
        centre: float,
        facts: dict[str, Any],
        seconds: float,
        timeout: float,
        radio: Radio | None = None,
    ) -> None:
        require(0 <= seconds < math.inf, "the length in seconds must be 0 (endless) or more")
        Worker.__init__(self, name, np.complex64, np.complex64)
        self._plan, self._rate, self._frequency, self._centre, self.facts = plan, rate, frequency, centre, facts
        self._limit = math.ceil(seconds * rate) if seconds else None
        self.overflows = Losses(name, "overflow", "lower the sample rate, or the computer's load")
        self._watchdog = Watchdog(self, "delivered", self._progress, timeout, radio)
        self._running = False
        self.reset()

    def reset(self) -> None:
        self._tagged_facts: dict[str, Any] = {}
        self._counter: tuple[int, Fraction] | None = None  # an offset, and the radio's seconds there

    def starting(self) -> None:
        self._running, self._clock = False, ReceiveClock(self._rate)
        self._watchdog.start()

    def stopping(self) -> None:
        self._watchdog.stop()
        self.overflows.report()

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        self._running = True  # all blocks have started, which can take a radio seconds
        return Worker.forecast(self, noutput_items, ninputs)

    def _progress(self) -> int | None:
        waiting = self._running and not self.outlet.pending and self.outlet.delivered
        return int(self.upstream.nitems_written(0)) if waiting else None

    def take(self, items: Items, start: int, tags: list[Tag]) -> None:
        stop = start + len(items)
        said: dict[int, dict[str, Tag]] = defaultdict(dict, {} if start else {0: {}})
        for each in tags:
            if each.key in _RADIOS_OWN:
                said[each.offset][each.key] = each
        self.emit_tags([each for each in tags if each.key not in _RADIOS_OWN])
        for offset, group in said.items():
            self._follow(offset, group, datetime.now(UTC) - timedelta(seconds=(stop - offset) / self._rate))
        if (facts := dict(self.facts)) != self._tagged_facts:
            self._tagged_facts = facts
            self.emit_tags([tag(start, keys.RADIO, facts)])
        if missing := self._clock.arrived(time.monotonic(), stop):
            # Where they went missing is unknown, so this is no gap. `score` finds it from the bursts' spacing.
            self.overflows.add(missing, certain=False)
            note = {"core:sample_count": 1, "core:label": "overflow before here", "fhadv:missing_seconds": missing}
            self.emit_tags([tag(start, keys.ANNOTATION, json.dumps(note).encode())])
        self.emit(items[: None if self._limit is None else self._limit - start])
        if self._limit and stop >= self._limit:
            self.end_early()

    def _follow(self, offset: int, said: dict[str, Tag], arrived: datetime) -> None:
        """Tag the sample that the radio tagged with `said`, and that `arrived` at about this time."""
        rate = said[keys.RATE].python if keys.RATE in said else self._rate
        require(
            math.isclose(rate, self._rate, rel_tol=RATE_TOLERANCE),
            f"the radio runs at {rate:.10g}, not {self._rate:.10g} samples a second",
        )
        centre = float(said[keys.FREQUENCY].python) if keys.FREQUENCY in said else self._centre
        retuned, self._centre, origin = centre != self._centre, centre, self._frequency - centre
        classes_held(self._plan, self._rate, origin, "the radio")
        values = {keys.RATE: float(self._rate), keys.FREQUENCY: centre, keys.ORIGIN: origin}
        self.emit_tags([tag(offset, key, value) for key, value in values.items()])

        before, counter = self._counter, None
        if keys.TIME in said:
            counter = sum(map(Fraction, keys.tagged_seconds(said[keys.TIME])), Fraction())
            self._counter = offset, counter
        if not offset or keys.GAP in said:  # a start or a restart
            self.emit_tags([said[keys.GAP]] if keys.GAP in said else [])
            date = keys.tagged_date(said[keys.TIME]) if keys.TIME in said else None
            self._anchor = datetime.fromisoformat(date) if date else arrived, counter or Fraction()
            self.emit_tags([keys.time_tag(offset, self._anchor[0])])
        elif before and counter is not None and counter > before[1]:
            lost = round((counter - before[1]) * Fraction(self._rate)) - (offset - before[0])
            if abs(lost) > 1:  # a counter in nanoseconds may be one sample off
                self._mark_gap(offset, max(lost, 0), retuned)
            self.emit_tags(
                [keys.time_tag(offset, self._anchor[0] + timedelta(seconds=float(counter - self._anchor[1])))]
            )
        else:
            self._mark_gap(offset, 0, retuned)

    def _mark_gap(self, offset: int, lost: int, retuned: bool) -> None:
        """`lost` is 0 where the driver cannot say how many samples it dropped."""
        self.emit_tags([tag(offset, keys.GAP, {"lost": lost, "restarted": not lost})])
        self._clock = ReceiveClock(self._rate)
        if not retuned:
            self.overflows.add(lost / self._rate, certain=True)
