"""Counting a radio's overflows and underruns, and finding by the host's clock those that no driver reports."""

import math

from gr_fhadv.blocks.support.failure import tell, tell_loss

# No driver's transmit queue holds more samples: a LimeSDR's has 4.2 million, and a HackRF's 2.5 million.
LONGEST_QUEUE = 5_000_000
_LEAST_UNDERRUN = 0.01  # seconds; less may be the time that samples take to reach the radio
_LEAST_OVERFLOW = 0.02  # seconds; several times the jitter of USB, and less than one buffer of a Pluto
_STEADY = 0.005  # seconds by which the least delay may change from one second to the next


class Losses:
    """`count` events of one `kind`, which cost at least `seconds`."""

    def __init__(self, block: str, kind: str, advice: str) -> None:
        self._block, self._kind, self._advice = block, kind, advice
        self.count, self.seconds = 0, 0.0
        self._told, self._certain = 0, False

    def add(self, seconds: float, certain: bool) -> None:
        """0 seconds means that the size is unknown. Only a `certain` loss, which a driver reported, fails the run."""
        self.count, self.seconds, self._certain = self.count + 1, self.seconds + seconds, self._certain or certain
        if self.count > 4 * self._told:  # at once, then ever more rarely
            self.report()

    def report(self) -> None:
        if self.count > self._told:
            size = f", with {self.seconds:.3g} s missing" if self.seconds else ""
            text = f"{self.count} {self._kind}(s) so far{size}; {self._advice}"
            if self._certain:
                tell_loss(self._block, text)
            else:
                tell(f"{self._block}: {text}")
        self._told = self.count


class TransmitClock:
    """Predicts when the radio's queue runs empty. gr-soapy never asks a driver about underruns."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._empty_at: float | None = None

    def seconds_left(self, now: float) -> float:
        return 0.0 if self._empty_at is None else self._empty_at - now

    def supply(self, now: float, count: int, waiting: int) -> float:
        """The seconds for which the radio had nothing to send, if `count` samples follow the `waiting` ones `now`."""
        soonest = now + waiting / self._rate
        expected = soonest if self._empty_at is None else self._empty_at
        # The two limits keep the radio's clock error from adding up.
        self._empty_at = min(max(expected, soonest), soonest + LONGEST_QUEUE / self._rate) + count / self._rate
        return now - expected if not waiting and now - expected > _LEAST_UNDERRUN else 0.0


class ReceiveClock:
    """Finds overflows that a driver hides, as a Pluto's and a LimeSDR's do.

    Samples arrive with a delay against the host's clock. A backlog adds to it for a while, but lost samples for good.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._usual = self._least = self._previous = math.inf
        self._second_began: float | None = None

    def arrived(self, now: float, total: int) -> float:
        """The seconds newly found to be missing, if `total` samples have arrived by `now`."""
        self._least = min(self._least, now - total / self._rate)
        self._second_began = now if self._second_began is None else self._second_began
        if now - self._second_began < 1:
            return 0.0
        least, steady = self._least, abs(self._least - self._previous) < _STEADY
        self._least, self._previous, self._second_began = math.inf, least, now
        extra = least - self._usual
        if extra < _LEAST_OVERFLOW or steady:
            self._usual = least
        return extra if steady and extra >= _LEAST_OVERFLOW else 0.0
