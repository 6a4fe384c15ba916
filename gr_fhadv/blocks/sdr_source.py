"""Receives through gr-soapy, at the radio's own rate, with tags that say how it is tuned."""

import numpy as np

from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.radio import Incoming, open_radio, radio_origin, require_radio_named, set_gain
from gr_fhadv.waveform.plan import HopPlan


class sdr_source(Block):
    """frequency: where the plan's 0 Hz lies on the air, in Hz. gain: dB; None is the radio's lowest."""

    def __init__(
        self,
        device: str = "",
        frequency: float = 0.0,
        sample_rate: float = 4e6,
        gain: float | None = None,
        plan: HopPlan | str | None = None,
    ) -> None:
        require_radio_named(device, frequency)
        origin = radio_origin(HopPlan.load(plan), sample_rate)
        self._radio = open_radio("source", device, frequency - origin, sample_rate, gain)
        Block.__init__(self, "sdr_source", gives=np.complex64)
        self.install(Incoming(sample_rate, frequency - origin, origin), source=self._radio)

    def set_gain(self, gain: float | None) -> None:
        set_gain(self._radio, gain)
