"""Replays a recording, with its captures and annotations as tags."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.base import BUFFER, Worker
from gr_fhadv.blocks.support.tags import Tag, burst_tags, tag
from gr_fhadv.errors import require
from gr_fhadv.recording.metadata import START, TRUE_CLASS
from gr_fhadv.recording.reader import open_recording
from gr_fhadv.recording.stretches import Stretch, capture_time


class sigmf_source(Worker):
    """Replays any capture that `gr_fhadv.open_recording` opens, as complex64 with full scale 1.

    path, rate, datatype, channel, select, swap_iq: as for `open_recording`. repeat: whether to loop.
    peak: if above 0, one gain for the whole recording makes that its largest amplitude.
    origin: Hz from the capture's centre to the plan's 0 Hz, if not as stored.
    """

    def __init__(
        self,
        path: str | Path,
        repeat: bool = False,
        peak: float = 0.0,
        rate: float | None = None,
        datatype: str | None = None,
        channel: int | None = None,
        select: str | None = None,
        origin: float | None = None,
        swap_iq: bool = False,
    ) -> None:
        require(path, "sigmf_source needs the path of a recording")
        self.recording = recording = open_recording(path, rate, datatype, channel, select, swap_iq)
        require(recording.count, f"{recording.name} is empty: it holds no samples")
        self.sample_rate = recording.sample_rate
        self._origin, self._repeat, self._gain = origin, repeat, 1.0
        if peak:
            largest = float(np.max([np.abs(chunk).max() for chunk in recording.chunks()]))
            require(0 < largest < np.inf, f"{recording.name} is silent or not finite, so it cannot be scaled")
            self._gain = peak / largest
        self._tags = sorted(self._all_tags(), key=lambda each: each.offset)
        self._position = self._next_tag = self._laps = 0
        Worker.__init__(self, "sigmf_source", gives=np.complex64)
        self.reads_files = recording.stored.files

    def _stretch_tags(self, stretch: Stretch, previous: Stretch | None) -> Iterator[Tag]:
        start, capture = stretch.start, stretch.capture
        yield tag(start, keys.RATE, self.sample_rate)
        if "core:frequency" in capture:
            yield tag(start, keys.FREQUENCY, stretch.frequency)
        if (origin := stretch.origin if self._origin is None else self._origin) is not None:
            yield tag(start, keys.ORIGIN, float(origin))
        if moment := capture_time(capture):
            yield keys.time_tag(start, moment)
        if previous and "core:global_index" in capture:
            expected = previous.capture.get("core:global_index", previous.start) + start - previous.start
            if capture["core:global_index"] != expected:
                lost = max(capture["core:global_index"] - expected, 0)
                yield tag(start, keys.GAP, {"lost": lost, "restarted": not lost})

    def _all_tags(self) -> Iterator[Tag]:
        recording = self.recording
        for stretch, previous in zip(recording.stretches, [None, *recording.stretches], strict=False):
            yield from self._stretch_tags(stretch, previous)
        for burst in recording.truth.overlapping(0, recording.count):
            yield from burst_tags(replace(burst, power=burst.power and burst.power * self._gain**2))
        for entry in recording.annotations:
            if TRUE_CLASS not in entry and entry[START] < recording.count:
                # As JSON bytes, since GNU Radio never frees a string that has been a PMT.
                yield tag(entry[START], keys.ANNOTATION, json.dumps(entry).encode())

    def make(self, room: int) -> bool:
        if self._position == self.recording.count and self._repeat:
            self._position, self._next_tag, self._laps = 0, 0, self._laps + 1
        samples = self.recording.read(self._position, min(room, BUFFER // self.recording.channels + 1))
        self._position += len(samples)
        first, self._next_tag = (self._next_tag, bisect_left(self._tags, self._position, key=lambda each: each.offset))
        lap = self._laps * self.recording.count
        self.emit_tags([each._replace(offset=each.offset + lap) for each in self._tags[first : self._next_tag]])
        self.emit(samples if self._gain == 1 else samples * np.float32(self._gain))
        return len(samples) > 0
