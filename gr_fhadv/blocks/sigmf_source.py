"""Replays a recording, with its captures and annotations as tags."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.base import BUFFER, Block, Worker
from gr_fhadv.blocks.support.tags import Tag, burst_tags, tag
from gr_fhadv.errors import require
from gr_fhadv.files import Claim
from gr_fhadv.recording.metadata import START, TRUE_CLASS
from gr_fhadv.recording.reader import Recording, open_recording
from gr_fhadv.recording.stretches import capture_time


def _gap_tag(offset: int, lost: int = 0) -> Tag:
    """Without a count of lost samples, the stream starts afresh."""
    return tag(offset, keys.GAP, {"lost": max(lost, 0), "restarted": lost <= 0})


def _capture_tags(recording: Recording, origin: float | None) -> Iterator[Tag]:
    frequency, missed = None, 0  # of the stretch before: its centre, and the radio's count less the file's
    for stretch in recording.stretches:
        start, capture = stretch.start, stretch.capture
        yield tag(start, keys.RATE, recording.sample_rate)
        if "core:frequency" in capture:
            yield tag(start, keys.FREQUENCY, stretch.frequency)
        if (known := stretch.origin if origin is None else origin) is not None:
            yield tag(start, keys.ORIGIN, float(known))
        if moment := capture_time(capture):
            yield keys.time_tag(start, moment)
        lost = capture.get("core:global_index", start + missed) - start - missed
        retuned = len({frequency, capture.get("core:frequency")} - {None}) == 2
        if start and (lost or not retuned):
            yield _gap_tag(start, lost)
        frequency, missed = capture.get("core:frequency"), missed + lost


def _annotation_tags(recording: Recording, gain: float) -> Iterator[Tag]:
    for burst in recording.truth.overlapping(0, recording.count):
        yield from burst_tags(replace(burst, power=burst.power and burst.power * gain**2))
    for entry in recording.annotations:
        if TRUE_CLASS not in entry and entry[START] < recording.count:
            # As JSON bytes, since GNU Radio never frees a string that has been a PMT.
            yield tag(entry[START], keys.ANNOTATION, json.dumps(entry).encode())


class _Replaying(Worker):
    def __init__(self, recording: Recording, repeat: bool, gain: float, origin: float | None) -> None:
        tags = [*_capture_tags(recording, origin), *_annotation_tags(recording, gain)]
        Worker.__init__(self, "sigmf_source", gives=np.complex64)
        self._recording, self._repeat, self._gain = recording, repeat, gain
        self._tags = sorted(tags, key=lambda each: each.offset)
        self.claim = Claim(reads=[recording])
        self.reset()

    def reset(self) -> None:
        self._position = self._next_tag = self._lap_start = 0

    def make(self, room: int) -> bool:
        recording = self._recording
        if self._position == recording.count and self._repeat:
            self._position, self._next_tag, self._lap_start = 0, 0, self._lap_start + recording.count
            self.emit_tags([_gap_tag(self._lap_start)])
        samples = recording.read(self._position, min(room, BUFFER // recording.channels + 1))
        self._position += len(samples)
        first, self._next_tag = self._next_tag, bisect_left(self._tags, self._position, key=lambda each: each.offset)
        due = self._tags[first : self._next_tag]
        self.emit_tags([each._replace(offset=each.offset + self._lap_start) for each in due])
        self.emit(samples if self._gain == 1 else samples * np.float32(self._gain))
        return len(samples) > 0


class sigmf_source(Block):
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
        require(0 <= peak < np.inf, "the peak must be 0, for no scaling, or above")
        self.recording = recording = open_recording(path, rate, datatype, channel, select, swap_iq)
        require(recording.count, f"{recording.name} is empty: it holds no samples")
        self.sample_rate, gain = recording.sample_rate, 1.0
        if peak:
            largest = float(np.max([np.abs(chunk).max() for chunk in recording.chunks()]))
            require(0 < largest < np.inf, f"{recording.name} is silent or not finite, so it cannot be scaled")
            gain = peak / largest
        worker = _Replaying(recording, repeat, gain, origin)
        Block.__init__(self, "sigmf_source", gives=np.complex64)
        self.install(worker)
