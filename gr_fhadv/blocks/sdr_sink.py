"""Transmits through gr-soapy. Nothing is sent until a device and a frequency are named."""

import numpy as np

from gr_fhadv.attacks.registry import OVER_AIR_PEAK
from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.radio import Outgoing, open_radio, require_radio_named, set_gain
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.transmitter import PEAK


class sdr_sink(Block):
    """frequency: where the plan's 0 Hz goes on the air, in Hz. gain: dB; None is the radio's lowest.

    peak: the input's largest amplitude. The default suits a unit-power signal plus any over-the-air
    perturbation, so clean and attacked bursts share one scale. Input that would clip is an error.
    """

    def __init__(
        self,
        device: str = "",
        frequency: float = 0.0,
        sample_rate: float = 4e6,
        gain: float | None = None,
        peak: float = PEAK + OVER_AIR_PEAK,
        plan: HopPlan | str | None = None,
    ) -> None:
        require_radio_named(device, frequency)
        outgoing = Outgoing(HopPlan.load(plan), sample_rate, peak)
        self._radio = open_radio("sink", device, frequency - outgoing.radio_origin, sample_rate, gain)
        Block.__init__(self, "sdr_sink", np.complex64)
        self.install(outgoing, sink=self._radio)

    def set_gain(self, gain: float | None) -> None:
        set_gain(self._radio, gain)
