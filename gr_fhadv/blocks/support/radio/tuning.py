"""Where a hop plan's bands lie in a radio's stream. All frequencies are in Hz."""

import math
from dataclasses import dataclass

from gr_fhadv.errors import require
from gr_fhadv.waveform.plan import HopPlan

FLAT_SHARE = 0.8  # of a radio's sample rate that its decimation filters pass unchanged
_USABLE_SHARE = 0.9  # beyond this, the outer channels fall into our own resampler's roll-off
_CLEAR_OF_DC = 0.0625  # of the bands' width: 200 kHz for the paper's plan, more than a crystal's error


def require_radio_named(device: str, frequency: float) -> None:
    require(
        device.strip() and 0 < frequency < math.inf,
        "no radio is used until you name a device (such as driver=hackrf, or type=b200 for UHD) and a frequency in Hz",
    )


def stated_facts(device: str | None, frequency: float, gain: float | None) -> dict[str, str | float]:
    """What the user says of a stock radio block, under the keys of `Radio.facts`."""
    if device is not None:
        require_radio_named(device, frequency)
    facts = {"device": device, "frequency_hz": float(frequency) or None, "gain_db": gain and float(gain)}
    return {key: value for key, value in facts.items() if value is not None}


def span_of(plan: HopPlan, band: int | None) -> tuple[float, float]:
    """The edges of one of the plan's bands, counted from the lowest; for None, of all bands."""
    bands = sorted({kind.band for kind in plan.classes})
    require(band in (None, *range(len(bands))), f"the hop plan has bands 0 to {len(bands) - 1}, and no band {band}")
    return plan.span if band is None else bands[band]


def holds(rate: float, span: tuple[float, float]) -> bool:
    return span[1] - span[0] <= _USABLE_SHARE * rate


@dataclass(frozen=True)
class RadioTuning:
    """A radio at `rate` samples a second that holds `span`: the lower and upper edge from the plan's 0 Hz."""

    rate: float
    span: tuple[float, float]

    def __post_init__(self) -> None:
        lower, upper = self.span
        require(
            self.rate < math.inf and holds(self.rate, self.span),
            f"{self.rate / 1e6:g} MS/s cannot hold the hop plan's {lower / 1e6:g} to {upper / 1e6:g} MHz; "
            f"use {(upper - lower) / FLAT_SHARE / 1e6:g} MS/s or more",
        )

    @property
    def origin(self) -> float:
        """From the radio's centre to the plan's 0 Hz: the span lies beside the DC spike if it fits, else around it."""
        lower, upper = self.span
        beside = _CLEAR_OF_DC * (upper - lower) - lower
        return beside if upper + beside <= FLAT_SHARE * self.rate / 2 else -(lower + upper) / 2

    @property
    def width(self) -> float:
        """Of the narrowest filter around the radio's centre that passes the span."""
        return 2 * (self.span[1] + self.origin)


def listening(plan: HopPlan, rate: float, band: int | None) -> RadioTuning:
    """A receiver's tuning. One that is too slow for all bands, and is told no `band`, takes the lowest."""
    return RadioTuning(rate, span_of(plan, 0 if band is None and not holds(rate, plan.span) else band))
