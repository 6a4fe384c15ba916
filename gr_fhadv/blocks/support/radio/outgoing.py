"""The stage before a transmitting radio."""

import math
import time
from typing import Any

import numpy as np

from gr_fhadv.attacks.registry import OVER_AIR_PEAK
from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.failure import tell
from gr_fhadv.blocks.support.radio.device import Radio
from gr_fhadv.blocks.support.radio.losses import LONGEST_QUEUE, Losses, TransmitClock
from gr_fhadv.blocks.support.radio.tuning import RadioTuning
from gr_fhadv.blocks.support.radio.watchdog import Watchdog
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import Tag, tag
from gr_fhadv.errors import require
from gr_fhadv.waveform.convert import Converter, check_bands_fit
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import PEAK

USUAL_PEAK = PEAK + OVER_AIR_PEAK  # of a signal of unit power, with any over-the-air perturbation
FULL_SCALE = 0.85  # leaves room for the resampler's overshoot
_LEAD_SECONDS = 0.2  # of silence, which fills the radio's queue while the blocks upstream warm up
_DRIVER_BUFFER = 1 << 17  # samples; a HackRF's or Pluto's driver sends none of them until it has all


class Outgoing(StretchWorker):
    """Converts to the radio's rate, tuning and full scale, and keeps the radio's queue from cutting the stream.

    `peak` is the input's largest amplitude. `facts` go to the "metadata" port, as does each underrun.
    """

    keeps_samples = False

    def __init__(
        self,
        name: str,
        plan: HopPlan,
        tuning: RadioTuning,
        peak: float,
        facts: dict[str, Any],
        timeout: float,
        radio: Radio | None = None,
    ) -> None:
        require(peak > 0, "the input's peak must be above 0")
        StretchWorker.__init__(self, name, None, None, gives=np.complex64, usual_rate=plan.sample_rate)
        self._plan, self._radio_tuning, self._gain, self.facts = plan, tuning, FULL_SCALE / peak, facts
        self.underruns = Losses(name, "underrun", "the blocks before it must be faster than real time")
        self._watchdog = Watchdog(self, "taken", self._progress, timeout, radio)
        self._publish = self.offer("metadata")
        self.reset()

    def reset(self) -> None:
        StretchWorker.reset(self)
        self._emitted = 0
        self._silence = range(0)  # the output offsets of the latest pause, and of the sample after it
        self._in_burst = self._drained = False

    def starting(self) -> None:
        self._clock, self._restarted_at = TransmitClock(self._radio_tuning.rate), self.outlet.position
        self._watchdog.start()

    def stopping(self) -> None:
        self._watchdog.stop()
        self.underruns.report()
        if self._in_burst and not self.flowgraph_failed:
            tell(f"{self.title} was stopped in mid-stream, so what waited in the radio's queue was not aired")

    def _progress(self) -> int | None:
        return None if self.outlet.delivered else int(self.outlet.block.nitems_read(0))

    def begin(self) -> None:
        check_bands_fit(self._plan, self.rate, self.origin, "the stream")
        self._converter = Converter(self.rate, self._radio_tuning.rate, self._radio_tuning.origin - self.origin)
        if not self._in_burst:
            self._in_burst = True
            self.emit_tags([tag(self._emitted, "tx_sob", True)])
        if not self._emitted:
            self._publish({"fhadv:drained": False} | ({"fhadv:radio": self.facts} if self.facts else {}))
            self._pause(round(_LEAD_SECONDS * self._radio_tuning.rate))
        self._began = self._emitted, self.stretch_start or 0  # in output and in input samples

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._send(self._converter.process(samples))

    def end(self) -> None:
        self._send(self._converter.flush())

    def release(self) -> None:
        """A pause is only worth its time if the radio would run dry anyway."""
        self.finish()
        if self._clock.seconds_left(time.monotonic()) < _LEAD_SECONDS / 2:
            self._end_burst(_DRIVER_BUFFER)
        else:
            self._pause(0)

    def idle(self) -> None:
        StretchWorker.idle(self)
        if self.stretch_start is None:
            self._end_burst(_DRIVER_BUFFER)

    def may_leave(self) -> bool:
        """A driver discards its queue when it is stopped, so first push the signal out of that with silence."""
        if self._emitted and not self._drained:
            self._drained = self._in_burst = True
            self._end_burst(LONGEST_QUEUE)
            return False
        self._publish({"fhadv:drained": True})
        return True

    def wrote(self, start: int, count: int) -> None:
        waiting = start - self._restarted_at - self.outlet.block.nitems_read(0)
        missing = self._clock.supply(time.monotonic(), count, waiting)
        if missing and start not in self._silence:
            self.underruns.add(missing, certain=False)
            position = max(self._began[1] + round((start - self._began[0]) / self._converter.ratio), 0)
            note = {"core:sample_start": position, "core:sample_count": 1, "core:label": "underrun"}
            self._publish(note | {"fhadv:missing_seconds": missing})

    def _send(self, samples: Samples) -> None:
        scaled = samples * np.float32(self._gain)
        largest = float(np.abs(scaled.view(np.float32)).max(initial=0))
        require(not math.isnan(largest), "the input has values that are not finite")
        require(largest < 1, f"the input reached {largest / self._gain:.3g} and would clip; raise the block's peak")
        self._emitted += len(scaled)
        self.emit(scaled)

    def _pause(self, count: int) -> None:
        first = self._silence.start if self._emitted in self._silence else self._emitted
        self._emitted += count
        self._silence = range(first, self._emitted + 1)
        self.emit(np.broadcast_to(np.complex64(0), count))

    def _end_burst(self, silence: int) -> None:
        if self._in_burst:
            self._in_burst = False
            self._pause(silence)
            self.emit_tags([tag(self._emitted - 1, keys.END_OF_BURST, True)])
