"""Fits the stream of a stock radio block, such as a USRP Source, to our blocks."""

import numpy as np

from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.radio.incoming import Incoming
from gr_fhadv.blocks.support.radio.tuning import listening, stated_facts
from gr_fhadv.blocks.support.radio.watchdog import TIMEOUT
from gr_fhadv.errors import require
from gr_fhadv.files import Claim
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


class from_radio(Block):
    """Tags the stream with its tuning and the true time, marks overflows as gaps, and fails if the radio stops.

    Tune the radio to `radio_centre(frequency, sample_rate, plan, band)`, or else let it tag its own centre.

    frequency: where the plan's 0 Hz lies on the air, in Hz. sample_rate: the radio's, in samples a second.
    plan, band, seconds: as for `sdr_source`.
    device, gain (dB): the radio's, for a recording to store. An empty `device` is refused; None says nothing.
    timeout: the seconds without samples after which the radio counts as dead; 0 waits for ever.
    """

    def __init__(
        self,
        frequency: float = 0.0,
        sample_rate: float = 4e6,
        plan: HopPlan | str | None = None,
        band: int | None = None,
        seconds: float = 0.0,
        device: str | None = None,
        gain: float | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        facts, hop_plan = stated_facts(device, frequency, gain), choose_plan(plan)
        require(frequency > 0, "from_radio needs the frequency in Hz at which the plan's 0 Hz lies on the air")
        centre = frequency - listening(hop_plan, sample_rate, band).origin
        self._incoming = Incoming("from_radio", hop_plan, sample_rate, frequency, centre, facts, seconds, timeout)
        self._incoming.claim = Claim(reads=[plan])
        Block.__init__(self, "from_radio", np.complex64, np.complex64)
        self.install(self._incoming)

    @property
    def overflows(self) -> int:
        """How often the radio has dropped samples."""
        return self._incoming.overflows.count
