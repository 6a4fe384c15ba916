"""Fits our stream to a stock radio block, such as a USRP Sink."""

import numpy as np

from gr_fhadv.blocks.support.base import Block
from gr_fhadv.blocks.support.radio.outgoing import USUAL_PEAK, Outgoing
from gr_fhadv.blocks.support.radio.tuning import RadioTuning, stated_facts
from gr_fhadv.blocks.support.radio.watchdog import TIMEOUT
from gr_fhadv.files import Claim
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


class to_radio(Block):
    """Resamples, shifts and scales, with silence before and after. It counts underruns, and fails if the radio stops.

    Tune the radio to `radio_centre(frequency, sample_rate, plan)`.

    sample_rate: the radio's, in samples a second. peak, plan and the "metadata" port: as for `sdr_sink`.
    device, frequency (Hz), gain (dB): the radio's, for a recording to store. Once `device` is not None, the block
    refuses to be built until both it and `frequency` are named.
    timeout: the seconds for which the radio may take no samples before it counts as dead; 0 waits for ever.
    """

    def __init__(
        self,
        sample_rate: float = 4e6,
        peak: float = USUAL_PEAK,
        plan: HopPlan | str | None = None,
        device: str | None = None,
        frequency: float = 0.0,
        gain: float | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        facts, hop_plan = stated_facts(device, frequency, gain), choose_plan(plan)
        self._outgoing = Outgoing("to_radio", hop_plan, RadioTuning(sample_rate, hop_plan.span), peak, facts, timeout)
        self._outgoing.claim = Claim(reads=[plan])
        Block.__init__(self, "to_radio", np.complex64, np.complex64)
        self.install(self._outgoing, outputs=("metadata",))

    @property
    def underruns(self) -> int:
        """How often the radio has run out of samples, by the host's clock."""
        return self._outgoing.underruns.count
