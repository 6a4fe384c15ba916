"""Transmits through gr-soapy. Nothing is sent until a device and a frequency are named."""

from pathlib import Path

import numpy as np
from gnuradio import blocks

from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.radio.device import Radio
from gr_fhadv.blocks.support.radio.outgoing import USUAL_PEAK, Outgoing
from gr_fhadv.blocks.support.radio.tuning import RadioTuning, require_radio_named
from gr_fhadv.blocks.support.radio.watchdog import TIMEOUT
from gr_fhadv.files import Claim
from gr_fhadv.recording.reader import open_recording
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


class sdr_sink(Block):
    """A transmitting radio. A setting that it does not take is an error, and so is a radio that stops.

    peak: the input's largest amplitude. The default suits a unit-power signal plus any over-the-air
    perturbation, so clean and attacked bursts share one scale. Input that would clip is an error.
    plan_from: a recording whose stored hop plan applies, usually the one that is played.
    The other parameters are those of `sdr_source`. The "metadata" port gives the radio's settings and its
    underruns to a `sigmf_sink`.
    """

    def __init__(
        self,
        device: str = "",
        frequency: float = 0.0,
        sample_rate: float | None = None,
        gain: float | None = None,
        peak: float = USUAL_PEAK,
        plan: HopPlan | str | None = None,
        bandwidth: float | None = None,
        antenna: str = "",
        channel: int = 0,
        clock_source: str = "",
        plan_from: str | Path | None = None,
    ) -> None:
        require_radio_named(device, frequency)
        hop_plan = choose_plan(plan, (str(plan_from), open_recording(plan_from).plan if plan_from else None))
        self._radio = radio = Radio("sink", device, channel)
        self.sample_rate = radio.choose_rate(sample_rate, hop_plan.span)
        tuning = RadioTuning(self.sample_rate, hop_plan.span)
        self._outgoing = Outgoing("sdr_sink", hop_plan, tuning, peak, radio.facts, TIMEOUT, radio)
        radio.set_up(tuning, frequency, gain, bandwidth, antenna, clock_source)
        self._outgoing.claim = Claim(reads=[plan])
        Block.__init__(self, "sdr_sink", np.complex64)
        self.install(self._outgoing, sink=self._own_channel(channel) if channel else radio.block, outputs=("metadata",))

    def _own_channel(self, channel: int) -> object:
        """A stock block that feeds this channel. gr-soapy also streams all those below it, which get silence."""
        # gr-soapy takes as many samples from every port as its first has, so that one must never be ahead.
        own, silence = blocks.copy(np.dtype(np.complex64).itemsize), blocks.multiply_const_cc(0)
        self.connect(own, silence)
        for port in range(channel + 1):
            self.connect(own if port == channel else silence, (self._radio.block, port))
        return own

    @property
    def underruns(self) -> int:
        """How often the radio has run out of samples, by the host's clock."""
        return self._outgoing.underruns.count

    def set_gain(self, gain: float | None) -> None:
        self._radio.set_gain(gain)
