"""The frequency to which a stock radio block must be tuned."""

from gr_fhadv.blocks.support.radio.tuning import listening
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


def radio_centre(
    frequency: float, sample_rate: float = 4e6, plan: HopPlan | str | None = None, band: int | None = None
) -> float:
    """The centre frequency in Hz for a radio behind `to_radio` or before `from_radio`, which take the same arguments.

    frequency: where the plan's 0 Hz lies on the air, in Hz. sample_rate: the radio's, in samples a second.
    band: for a receiver of one band, its number from the lowest.
    """
    return frequency - listening(choose_plan(plan), sample_rate, band).origin
