"""Where a recording's samples run on unbroken, and where a retune or a gap lies between two captures."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from gr_fhadv.recording.metadata import BREAK, ORIGIN, START, Fields


@dataclass(frozen=True)
class Stretch:
    """Samples `start` to `stop` (exclusive), with no retune or gap among them, and the capture that they begin with."""

    start: int
    stop: int
    capture: Fields

    @property
    def frequency(self) -> float:
        """The centre frequency in Hz; 0 if the recording does not say."""
        return float(self.capture.get("core:frequency", 0.0))

    @property
    def origin(self) -> float | None:
        """Hz from the capture's centre to the hop plan's 0 Hz, if the recording says."""
        return self.capture[ORIGIN] - self.frequency if ORIGIN in self.capture else None


def capture_time(capture: Fields) -> datetime | None:
    try:
        moment = datetime.fromisoformat(capture["core:datetime"])
    except (KeyError, TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _clock_step(captures: list[Fields]) -> float:
    """The seconds to which timestamps are rounded: their last digit, or a millisecond if zeros pad them from there."""
    fractions = [found[1] for each in captures if (found := re.search(r"[.,](\d+)", str(each.get("core:datetime"))))]
    written = max(map(len, fractions), default=0)
    used = max((len(fraction.rstrip("0")) for fraction in fractions), default=0)
    return max(10.0 ** -min(written, max(used, 3)), 2e-6)  # Python keeps microseconds


def _continues(earlier: Fields, later: Fields, rate: float, clock_step: float) -> bool:
    between = later[START] - earlier[START]
    before, after = capture_time(earlier), capture_time(later)
    if before and after:
        return bool(abs((after - before).total_seconds() - between / rate) < clock_step + 1 / rate)
    return "core:datetime" not in later


def find_stretches(captures: list[Fields], count: int, rate: float) -> list[Stretch]:
    """captures: sorted, the first at 0. count: the recording's samples. rate: samples a second."""
    firsts, stamped, clock_step = captures[:1], captures[0], _clock_step(captures)
    lost = captures[0].get("core:global_index", 0)  # what the radio had counted, less the position in the file
    for capture in (each for each in captures[1:] if each[START] < count):
        retuned = any(firsts[-1].get(key) != capture.get(key) for key in ("core:frequency", ORIGIN))
        if "core:global_index" in capture:
            lost, before = capture["core:global_index"] - capture[START], lost
            continues = lost == before
        else:
            # Against the last stamp, not the first: the computer's clock drifts from the radio's.
            continues = _continues(stamped, capture, rate, clock_step)
        if retuned or capture.get(BREAK) or not continues:
            firsts.append(capture)
        if capture is firsts[-1] or capture_time(capture):
            stamped = capture
    ends = [capture[START] for capture in firsts[1:]] + [count]
    return [Stretch(c[START], end, c) for c, end in zip(firsts, ends, strict=True) if end > c[START]]
