"""Tuning a radio to a hop plan, and the two ends of the stream that meet it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.addresses import opening
from gr_fhadv.blocks.support.base import Worker
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import Tag, bursts_in, tag
from gr_fhadv.errors import require
from gr_fhadv.waveform.convert import Converter, centring_origin, check_bands_fit
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan

_FLAT_SHARE = 0.8  # of a radio's sample rate that its filters pass
_CLEAR_OF_DC = 0.0625  # of the plan's span: 200 kHz for the paper's
FULL_SCALE = 0.85  # leaves room for the resampler's overshoot


def radio_origin(plan: HopPlan, rate: float) -> float:
    """Hz from the radio's centre to the plan's 0 Hz: the bands lie beside the DC spike if they fit there."""
    lower, upper = plan.span
    beside = _CLEAR_OF_DC * (upper - lower) - lower
    origin = beside if upper + beside <= _FLAT_SHARE * rate / 2 else centring_origin(plan)
    check_bands_fit(plan, rate, origin, "the radio")
    return origin


def set_gain(radio: Any, gain: float | None) -> None:
    radio.set_gain(0, radio.get_gain_range(0).minimum() if gain is None else gain)


def open_radio(direction: str, device: str, centre: float, rate: float, gain: float | None) -> Any:
    """A gr-soapy "source" or "sink", tuned; with no gain given, at its lowest."""
    from gnuradio import soapy

    with opening(f"the radio '{device}' (`fhadv doctor` lists radios)"):
        radio = getattr(soapy, direction)(
            device if "=" in device else f"driver={device}", "fc32", 1, "", "", [""], [""]
        )
        set_gain(radio, None)
        radio.set_sample_rate(0, rate)
        radio.set_frequency(0, centre)
        set_gain(radio, gain)
        actual = radio.get_sample_rate(0)
    require(math.isclose(actual, rate, rel_tol=1e-5), f"the radio runs at {actual:g}, not {rate:g} samples a second")
    return radio


def require_radio_named(device: str, frequency: float) -> None:
    require(
        device.strip() and frequency > 0,
        "no radio is used until you name a device (such as driver=hackrf) and a frequency in Hz",
    )


class Outgoing(StretchWorker):
    """To the radio's rate, tuning and full scale. `peak` is the largest amplitude that the input can have."""

    def __init__(self, plan: HopPlan, radio_rate: float, peak: float) -> None:
        StretchWorker.__init__(self, "sdr_sink", plan.sample_rate, 0.0, gives=np.complex64)
        require(peak > 0, "the input's peak must be above 0")
        self._plan, self._radio_rate, self._gain = plan, radio_rate, FULL_SCALE / peak
        self.radio_origin = radio_origin(plan, radio_rate)
        self._written = self._first = 0

    def begin(self) -> None:
        check_bands_fit(self._plan, self.rate, self.origin, "the stream")
        self._converter = Converter(self.rate, self._radio_rate, self.radio_origin - self.origin)
        self._first = self._written

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        for burst in bursts_in(tags, self.stretch_start or 0):
            burst = burst.resampled(self._converter.ratio)
            first, last = self._first + burst.start, self._first + burst.stop - 1
            self.emit_tags([tag(first, "tx_sob", True), tag(last, "tx_eob", True)])
        self._send(self._converter.process(samples))

    def end(self) -> None:
        self._send(self._converter.flush())

    def _send(self, samples: Samples) -> None:
        scaled = samples * np.float32(self._gain)
        largest = float(np.abs(scaled.view(np.float32)).max(initial=0))
        require(largest < 1, f"the input reached {largest / self._gain:.3g} and would clip; raise the block's peak")
        self._written += len(scaled)
        self.emit(scaled)


class Incoming(Worker):
    """Tags a radio's stream with its rate and tuning, which the blocks downstream then follow."""

    def __init__(self, rate: float, centre: float, origin: float) -> None:
        Worker.__init__(self, "sdr_source", np.complex64, np.complex64)
        self._facts = {keys.RATE: float(rate), keys.FREQUENCY: float(centre), keys.ORIGIN: float(origin)}

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        self.emit_tags(([] if start else [tag(0, key, value) for key, value in self._facts.items()]) + tags)
        self.emit(items)
