"""The last moments of a running experiment: what was heard, what was said of it, and what got through."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gr_fhadv.evaluation.scoring import RIGHT, WRONG, outcome
from gr_fhadv.models.verdict import Verdict
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.stream import Burst, BurstIndex, SampleBuffer

DELIVERED, DAMAGED, LOST = "delivered", "damaged", "lost"
_MOST_LAG = 0.3  # seconds of signal that the classifier and receiver may be behind: their input buffers hold 0.25


class Span(NamedTuple):
    """Samples `start` to `stop`, a class or None, and how that turned out."""

    start: int
    stop: int
    label: int | None
    outcome: str | None


class Moment(NamedTuple):
    """The experiment up to sample `now`. `samples` end there; `packets` is None if no receiver has spoken."""

    now: int
    rate: float
    origin: float
    samples: Samples
    bursts: list[Burst]
    verdicts: list[Span]
    packets: list[Span] | None

    @property
    def scored(self) -> Counter[str]:
        """How many verdicts had each outcome."""
        return Counter(each.outcome for each in self.verdicts if each.outcome)

    @property
    def share_wrong(self) -> float | None:
        """Of the verdicts on windows that a burst fills; None without any."""
        return self.scored[WRONG] / self.scored.total() if self.scored else None

    @property
    def share_right(self) -> float | None:
        """As `share_wrong`."""
        return self.scored[RIGHT] / self.scored.total() if self.scored else None


class Watch:
    """Keeps `history` seconds of verdicts and packets, and enough samples for a `detail` of so many seconds.

    Any thread may call any method. Positions count the stream's samples from 0.
    """

    def __init__(self, detail: float, history: float) -> None:
        self.detail, self.history = detail, history
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Forget everything, for a new stream."""
        with self._lock:
            self._samples, self._truth = SampleBuffer(), BurstIndex()
            self._verdicts: list[Verdict] = []
            self._packets: list[Span] | None = None
            self._rate, self._origin = 1.0, 0.0

    def hear(self, samples: Samples, bursts: Iterable[Burst], rate: float, origin: float) -> None:
        """The next samples, which are kept, and the bursts that begin in them. `origin` is in Hz."""
        with self._lock:
            self._rate, self._origin = rate, origin
            self._samples.append(samples)
            self._truth.extend(bursts)
            self._samples.drop_before(self._samples.stop - round((self.detail + _MOST_LAG) * rate))
            oldest = self._samples.stop - round((self.history + _MOST_LAG) * rate)
            self._truth.drop_before(oldest)
            self._verdicts = [each for each in self._verdicts if each.sample_stop > oldest]
            self._packets = self._packets and [each for each in self._packets if each.stop > oldest]

    def add_verdict(self, verdict: Verdict) -> None:
        with self._lock:
            self._verdicts.append(verdict)

    def add_packet(self, start: int, count: int, label: int, crc_ok: bool) -> None:
        with self._lock:
            self._packets = [
                *(self._packets or []),
                Span(start, start + count, label, DELIVERED if crc_ok else DAMAGED),
            ]

    def moment(self) -> Moment:
        """The latest time for which both samples and verdicts have come, or just samples if verdicts lag too far."""
        with self._lock:
            heard, lag = self._samples.stop, round(_MOST_LAG * self._rate)
            now = min(heard, max([heard - lag, *(each.sample_stop for each in self._verdicts[-1:])]))
            now = now if now > 0 else heard
            first = now - round(self.history * self._rate)
            bursts = self._truth.overlapping(first, now)
            verdicts = [
                Span(each.sample_start, each.sample_stop, each.label, outcome(each, self._truth))
                for each in self._verdicts
                if first <= each.sample_start < now
            ]
            samples = self._samples.read(now - round(self.detail * self._rate), now)
            packets = None if self._packets is None else self._with_losses(bursts, first, heard - lag)
            return Moment(now, self._rate, self._origin, samples, bursts, verdicts, packets)

    def _with_losses(self, bursts: list[Burst], first: int, overdue: int) -> list[Span]:
        """A burst is lost if no packet lies in it, and either a later packet has come or it is overdue."""
        packets = [each for each in self._packets or [] if each.stop > first]
        settled = max([overdue, *(each.start for each in packets)])
        middles = [(each.start + each.stop) // 2 for each in packets]
        missing = (b for b in bursts if b.stop <= settled and not any(b.start <= m < b.stop for m in middles))
        return sorted([*packets, *(Span(burst.start, burst.stop, burst.label, LOST) for burst in missing)])
