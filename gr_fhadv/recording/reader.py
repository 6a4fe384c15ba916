"""Reading a recording in constant memory. All positions count the file's own samples from 0."""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np

from gr_fhadv.errors import FhadvError, plain, require
from gr_fhadv.recording.containers import Stored, find_recordings, unpacking
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import (
    BREAK,
    COUNT,
    INCOMPLETE,
    ORIGIN,
    START,
    TRUE_CLASS,
    Fields,
    annotated_burst,
    tidy,
)
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

CHUNK = 1 << 19


def warn(text: str) -> None:
    """Goes to standard error, unless the program has set up logging."""
    logging.getLogger("gr_fhadv").warning("Warning: %s", plain(text))


@dataclass(frozen=True)
class Stretch:
    """Samples with no retune or gap among them, and the capture that they begin with."""

    start: int
    stop: int
    capture: Fields

    @property
    def frequency(self) -> float:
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


def _continues(first: Fields, later: Fields, rate: float) -> bool:
    if later.get(BREAK) or any(first.get(key) != later.get(key) for key in ("core:frequency", ORIGIN)):
        return False
    between = later[START] - first[START]
    if "core:global_index" in later:
        return bool(later["core:global_index"] - first.get("core:global_index", first[START]) == between)
    before, after = capture_time(first), capture_time(later)
    if before and after:
        return bool(abs((after - before).total_seconds() - between / rate) < 2e-6 + 1 / rate)
    return "core:datetime" not in later


class Recording:
    """`fields`, `captures` and `annotations` are the metadata's three parts, less any core:offset."""

    def __init__(
        self, stored: Stored, rate: float | None = None, datatype: str | None = None, channel: int | None = None
    ) -> None:
        self.stored, self.name = stored, stored.name
        self._file: IO[bytes] | None = None
        try:
            self._describe(rate, datatype, channel)
        except FhadvError as error:
            raise FhadvError(f"{self.name}: {error}") from error
        if self.incomplete:
            warn(f"{self.name} is incomplete: its writer was stopped, or is still running, after {self.count} samples")

    @property
    def incomplete(self) -> bool:
        """Whether the run that wrote it has not finished. What it holds is valid, but the end is missing."""
        return bool(self.fields.get(INCOMPLETE))

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that it is read from, which no output may replace."""
        return (*self.stored.files, *filter(None, [self.stored.meta_path]))

    def _describe(self, rate: float | None, datatype: str | None, channel: int | None) -> None:
        require(
            self.stored.metadata is not None or (rate and datatype),
            "it has no SigMF metadata; for raw IQ give --datatype (such as cf32_le or ci16_le) and --rate",
        )
        metadata = tidy({"global": {}} if self.stored.metadata is None else self.stored.metadata)
        self.fields: Fields = metadata["global"]
        require(self.stored.open_data, "it is metadata only; put its data file beside it, under the same name")
        require(datatype or "core:datatype" in self.fields, "it has no core:datatype; give --datatype")
        self.datatype = Datatype.parse(datatype or self.fields["core:datatype"])
        self.sample_rate = float(self.fields.get("core:sample_rate", 0) if rate is None else rate)
        require(0 < self.sample_rate < math.inf, "it has no core:sample_rate above 0; give --rate")
        self.channels = int(self.fields.get("core:num_channels") or 1)
        self.channel = 0 if channel is None and self.channels == 1 else channel
        require(
            self.channel in range(self.channels),
            f"it has {self.channels} channel(s); choose with --channel, from 0 to {self.channels - 1}",
        )
        self.offset = int(self.fields.get("core:offset", 0))
        # The specification counts from core:offset, but some writers count from the file's start.
        capture_offset = self._rebase(metadata["captures"])
        self.annotation_offset = self._rebase(metadata["annotations"]) if metadata["annotations"] else capture_offset
        self.annotations: list[Fields] = metadata["annotations"]
        self.captures: list[Fields] = metadata["captures"]
        if not self.captures or self.captures[0][START]:
            self.captures.insert(0, {START: 0})
        self._lay_out()

    def _rebase(self, entries: list[Fields]) -> int:
        offset = 0 if entries and entries[0][START] < self.offset else self.offset
        for entry in entries if offset else []:
            entry[START] -= offset
        return offset

    def _lay_out(self) -> None:
        """Find the byte at which each capture's samples begin. A truncated file simply holds fewer."""
        self._frame = self.datatype.sample_bytes * self.channels
        size = self.stored.data_bytes - self.fields.get("core:trailing_bytes", 0)
        self._starts: list[int] = []
        self._bytes: list[int] = []
        headers = self.count = 0
        for capture in self.captures:
            headers += capture.get("core:header_bytes", 0)
            available = (size - headers) // self._frame
            if available < capture[START]:
                self.count = min(self.count, capture[START])
                break
            self._starts.append(capture[START])
            self._bytes.append(headers + capture[START] * self._frame)
            self.count = available

    def read(self, start: int = 0, count: int | None = None) -> Samples:
        """complex64 [count], or fewer at the end; integers are scaled to +-1."""
        stop = self.count if count is None else min(start + count, self.count)
        require(start >= 0, "a read cannot start before the first sample")
        raw = np.empty((max(stop - start, 0), self.channels, 2), self.datatype.part)
        position = start
        with unpacking(self.name):
            while position < stop:
                capture = bisect_right(self._starts, position) - 1
                end = min([*self._starts[capture + 1 : capture + 2], stop])
                target = raw[position - start : end - start].view(np.uint8).data.cast("B")
                assert self.stored.open_data
                self._file = self._file or self.stored.open_data()
                self._file.seek(self._bytes[capture] + (position - self._starts[capture]) * self._frame)
                received = self._file.readinto(target)  # type: ignore[attr-defined]
                require(received == len(target), f"{self.name} was cut short while being read")
                position = end
        return self.datatype.decode(raw[:, self.channel or 0])

    def chunks(self, start: int = 0, stop: int | None = None, size: int = CHUNK) -> Iterator[Samples]:
        stop = self.count if stop is None else stop
        size = max(size // self.channels, 1)
        return (self.read(first, min(size, stop - first)) for first in range(start, stop, size))

    def close(self) -> None:
        """Release the data file; a later read opens it again."""
        if self._file:
            self._file.close()
        self._file = None

    __del__ = close

    @cached_property
    def stretches(self) -> list[Stretch]:
        firsts = self.captures[:1]
        for capture in self.captures[1:]:
            if capture[START] < self.count and not _continues(firsts[-1], capture, self.sample_rate):
                firsts.append(capture)
        ends = [capture[START] for capture in firsts[1:]] + [self.count]
        return [Stretch(c[START], end, c) for c, end in zip(firsts, ends, strict=True) if end > c[START]]

    def stretch_at(self, position: int) -> Stretch:
        return self.stretches[max(bisect_right(self.stretches, position, key=lambda s: s.start) - 1, 0)]

    @cached_property
    def bursts(self) -> list[Burst]:
        """The annotations that state a true class."""
        bursts = []
        for entry in self.annotations:
            start = entry[START]
            if TRUE_CLASS in entry and start < self.count:
                stop = min(start + entry[COUNT], self.count) if COUNT in entry else self.stretch_at(start).stop
                bursts += [annotated_burst(entry, start, stop - start)] if stop > start else []
        for first, second in pairwise(bursts):
            require(
                first.stop <= second.start,
                f"{self.name}: two true classes overlap at sample {second.start}; "
                "replace them with `fhadv label --force`",
            )
        return bursts

    @cached_property
    def plan(self) -> HopPlan | None:
        return HopPlan.from_dict(self.fields["fhadv:plan"]) if "fhadv:plan" in self.fields else None


def open_recordings(
    path: str | Path, rate: float | None = None, datatype: str | None = None, channel: int | None = None
) -> list[Recording]:
    """All recordings in a pair, archive, collection or folder."""
    meta_files = sorted(Path(path).rglob("*.sigmf-meta")) if Path(path).is_dir() else []
    found = [stored for each in meta_files or [Path(path)] for stored in find_recordings(each)]
    return [Recording(stored, rate, datatype, channel) for stored in found]


def open_recording(
    path: str | Path,
    rate: float | None = None,
    datatype: str | None = None,
    channel: int | None = None,
    select: str | None = None,
) -> Recording:
    """`rate` and `datatype` describe a raw file or override metadata; `select` names one of several."""
    found = find_recordings(path)
    chosen = [stored for stored in found if not select or stored.name == select]
    names = ", ".join(stored.name for stored in found[:8]) + ", ..." * (len(found) > 8)
    require(len(chosen) == 1, f"{path} holds {len(found)} recording(s) ({names}); choose one with --select NAME")
    return Recording(replace(chosen[0], files=(*chosen[0].files, Path(path))), rate, datatype, channel)
