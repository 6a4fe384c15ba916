"""A stream's rate, tuning and time as its tags tell them, and which tags break the stream."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.failure import tell
from gr_fhadv.blocks.support.tags import Tag, tag
from gr_fhadv.errors import require

_PARAMETERS = {keys.RATE: "sample_rate", keys.ORIGIN: "origin", keys.FREQUENCY: "frequency"}
_TIME_PRECISION = 2e-6  # seconds, on top of one sample: two stamps, each rounded to a microsecond


class Piece(NamedTuple):
    """Offsets `start` to `stop`, and their tags.

    broken: whether a retune or a gap comes before them. lost: the gap's samples; None if that is unknown.
    """

    start: int
    stop: int
    tags: list[Tag]
    broken: bool
    lost: int | None


class Tuning:
    """Follows the rx_rate, rx_freq, rx_time, origin and gap tags of one stream.

    rate, origin, frequency: a block's parameters, where None and 0 mean unset; `usual_rate` serves until a tag
    comes. A parameter overrules the first tag, since stock resamplers and mixers pass on tags that they have made
    stale, and the user is told. Later tags then count as changes from that first one.
    """

    def __init__(
        self, title: str, usual_rate: float, rate: float | None, origin: float | None, frequency: float | None = None
    ) -> None:
        require((rate or usual_rate) > 0, "the sample rate must be above 0")
        self._title, self._usual_rate = title, usual_rate
        given = {keys.RATE: rate, keys.ORIGIN: origin, keys.FREQUENCY: frequency}
        self._given = {key: float(value) for key, value in given.items() if value}
        self._zero_origin = origin == 0  # this may mean "unset", or that a mixer has moved the plan there
        self.reset()

    def reset(self) -> None:
        self._known = ({keys.ORIGIN: 0.0} if self._zero_origin else {}) | self._given
        self._first: dict[str, float] = {}
        self._clock: tuple[int, int, float] | None = None  # an offset, and its time's seconds and fraction

    @property
    def rate(self) -> float:
        """Samples a second."""
        return self._known.get(keys.RATE, self._usual_rate)

    @property
    def origin(self) -> float | None:
        """Hz from the stream's centre to the plan's 0 Hz."""
        return self._known.get(keys.ORIGIN)

    @property
    def frequency(self) -> float | None:
        """The stream's centre, in Hz."""
        return self._known.get(keys.FREQUENCY)

    def pieces(self, start: int, stop: int, tags: list[Tag]) -> Iterator[Piece]:
        """Cut offsets `start` to `stop` at each of those tags. The properties hold for the piece last yielded."""
        edges = sorted({start, stop, *(each.offset for each in tags if each.key in keys.TUNING)})
        for first, last in pairwise(edges):
            own = [each for each in tags if first <= each.offset < last]
            told = {each.key: each for each in own if each.key in keys.TUNING}
            lost = self._follow_time(told[keys.TIME]) if keys.TIME in told else 0
            if keys.GAP in told:
                gap = told[keys.GAP].python
                lost = None if gap.get("restarted") else gap.get("lost") or None
                self._clock = self._clock if keys.TIME in told else None
            changes = [self._follow(told[key]) for key in _PARAMETERS if key in told]
            yield Piece(first, last, [self._rescaled(each) for each in own], lost != 0 or any(changes), lost)

    def _follow(self, each: Tag) -> bool:
        """Take note of a rate, origin or frequency, and return whether it has changed."""
        value = self._overruled(each)
        before = {keys.RATE: self.rate, keys.ORIGIN: self.origin or 0.0}.get(each.key, self.frequency)
        self._known[each.key] = value
        return before is not None and not math.isclose(value, before, rel_tol=1e-12, abs_tol=1e-3)

    def _overruled(self, each: Tag) -> float:
        key, value = each.key, each.python
        valid = isinstance(value, int | float) and math.isfinite(value) and (value > 0 or key != keys.RATE)
        require(valid, f"the stream's {key} tag holds {str(value)[:40]}, which cannot be its {_PARAMETERS[key]}")
        if key not in self._given:
            if key == keys.ORIGIN and self._zero_origin and value and key not in self._first:
                self._first[key] = value
                conflict = f"origin is 0, but the stream's {key} tag says {value:.10g}"
                tell(f"{self._title}: {conflict}; following the tag (if it is stale, drop it with a Tag Gate)")
            return float(value)
        given = self._given[key]
        if key not in self._first:
            retuned = key == keys.FREQUENCY and each.offset > 0  # the parameter only said where the stream began
            self._first[key] = given if retuned else value
            if not math.isclose(self._first[key], given, rel_tol=1e-6):
                conflict = f"{_PARAMETERS[key]} is {given:.10g}, but the stream's {key} tag says {value:.10g}"
                tell(f"{self._title}: {conflict}; using {given:.10g} (leave it unset to follow the tag)")
        return float(value * given / self._first[key] if key == keys.RATE else value + given - self._first[key])

    def _follow_time(self, each: Tag) -> int | None:
        """The samples that the clock shows to be missing; None if it went back."""
        before, (seconds, fraction) = self._clock, keys.tagged_seconds(each)
        self._clock = each.offset, seconds, fraction
        if before is None:
            return 0
        error = (seconds - before[1]) + (fraction - before[2]) - (each.offset - before[0]) / self.rate
        if abs(error) <= _TIME_PRECISION + 1 / self.rate:
            return 0
        return round(error * self.rate) if error > 0 else None

    def _rescaled(self, each: Tag) -> Tag:
        """A resampler that left a stale rx_rate has also left each burst's length in the old samples."""
        if each.key != keys.BURST or self._first.get(keys.RATE) in (None, self._given.get(keys.RATE)):
            return each
        ratio = self._given[keys.RATE] / self._first[keys.RATE]
        return tag(each.offset, keys.BURST, each.python | {"count": int(keys.bursts_in([each])[0].count * ratio)})
