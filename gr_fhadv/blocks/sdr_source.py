"""Receives through gr-soapy, at the radio's own rate, with tags that say how it is tuned."""

import numpy as np
from gnuradio import blocks

from gr_fhadv.blocks.support.base import BUFFER, Block
from gr_fhadv.blocks.support.failure import tell
from gr_fhadv.blocks.support.radio.device import Radio
from gr_fhadv.blocks.support.radio.incoming import Incoming
from gr_fhadv.blocks.support.radio.tuning import listening, require_radio_named, span_of
from gr_fhadv.blocks.support.radio.watchdog import TIMEOUT
from gr_fhadv.files import Claim
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


class sdr_source(Block):
    """A receiving radio. A setting that it does not take is an error, and so is a radio that stops.

    device: a SoapySDR device, such as "driver=hackrf".
    frequency: where the plan's 0 Hz lies on the air, in Hz.
    sample_rate: the radio's, in samples a second; None or 0 chooses one that suits it.
    gain: in dB; None is the radio's lowest. agc: let the radio choose its gain instead.
    plan: a hop plan or its TOML file; None is the paper's.
    bandwidth: of its analogue filter, in Hz; None or 0 chooses the narrowest that passes the bands with room to spare.
    antenna, clock_source: the driver's names; "" leaves its choice, or on a LimeSDR picks the port for the frequency.
    channel: of a radio with several, from 0.
    band: receive only this one of the plan's bands, from 0 for the lowest. None is all, or band 0 if they do not fit.
    seconds: end after so many; 0 is endless.
    """

    def __init__(
        self,
        device: str = "",
        frequency: float = 0.0,
        sample_rate: float | None = None,
        gain: float | None = None,
        plan: HopPlan | str | None = None,
        bandwidth: float | None = None,
        antenna: str = "",
        channel: int = 0,
        agc: bool = False,
        clock_source: str = "",
        band: int | None = None,
        seconds: float = 0.0,
    ) -> None:
        require_radio_named(device, frequency)
        hop_plan = choose_plan(plan)
        span = span_of(hop_plan, band)
        self._radio = radio = Radio("source", device, channel)
        self.sample_rate = rate = radio.choose_rate(sample_rate, span)
        tuning = listening(hop_plan, rate, band)
        radio.set_up(tuning, frequency, gain, bandwidth, antenna, clock_source, agc)
        if tuning.span != span:
            lower, upper = (edge / 1e6 for edge in tuning.span)
            tell(f"{rate / 1e6:g} MS/s holds only one band; receiving band 0, {lower:g} to {upper:g} MHz")
        self._incoming = Incoming(
            "sdr_source", hop_plan, rate, frequency, radio.centre, radio.facts, seconds, TIMEOUT, radio
        )
        self._incoming.claim = Claim(reads=[plan])
        Block.__init__(self, "sdr_source", gives=np.complex64)
        self.install(self._incoming, source=self._own_channel(channel) if channel else radio.block)

    def _own_channel(self, channel: int) -> object:
        """A stock block that gives this channel. gr-soapy also streams all those below it."""
        size = np.dtype(np.complex64).itemsize
        own = blocks.copy(size)
        self._radio.block.set_min_output_buffer(BUFFER // 4)
        for port in range(channel + 1):
            self.connect((self._radio.block, port), own if port == channel else blocks.null_sink(size))
        return own

    @property
    def overflows(self) -> int:
        """How often the radio has dropped samples."""
        return self._incoming.overflows.count

    def set_gain(self, gain: float | None) -> None:
        self._radio.set_gain(gain)
