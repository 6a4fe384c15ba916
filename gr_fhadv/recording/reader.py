"""Reading a recording in constant memory. All positions count the file's own samples from 0."""

import hashlib
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.archives import unpacking
from gr_fhadv.recording.containers import Stored
from gr_fhadv.recording.description import chosen_datatype, chosen_rate, usable_metadata, warn
from gr_fhadv.recording.finding import find_recordings, paths_in, without_repeats
from gr_fhadv.recording.formats.signatures import HEAD_BYTES, recognise
from gr_fhadv.recording.metadata import COUNT, INCOMPLETE, START, TRUE_CLASS, Fields, annotated_burst
from gr_fhadv.recording.plausible import PROBE_BYTES, check_values
from gr_fhadv.recording.sample_file import SampleFile
from gr_fhadv.recording.stretches import Stretch, find_stretches
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.power import power_gain
from gr_fhadv.waveform.stream import Burst, BurstIndex

CHUNK = 1 << 19
MAX_CHANNELS = 4096


class Recording:
    """One recording, from `open_recording`.

    name, count (samples), sample_rate (samples a second), datatype, channels: what it holds.
    fields, captures, annotations: the three parts of its SigMF metadata, with positions less any core:offset.
    problem: what is malformed in its metadata, if `rate` and `datatype` were given to read it regardless.
    """

    def __init__(
        self,
        stored: Stored,
        rate: float | None = None,
        datatype: str | None = None,
        channel: int | None = None,
        swap_iq: bool = False,
    ) -> None:
        self.stored, self.name, self.swap_iq = stored, stored.name, swap_iq
        self._checked = False
        try:
            self._describe(rate, datatype, channel)
        except FhadvError as error:
            raise FhadvError(f"{self.name}: {error}") from error
        if stored.meta_path:  # in an archive this waits for the first read, since a seek there unpacks all before it
            self._check_values(0, self.count // 4 * 2)  # even, so that pairs of bytes stay aligned as floats
            self.close()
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
        metadata, self.problem = usable_metadata(self.stored, rate, datatype)
        self.fields: Fields = metadata["global"]
        require(self.stored.open_data, "it is metadata only; put its data file beside it, under the same name")
        self.datatype = chosen_datatype(self.stored, self.fields, datatype)
        self.sample_rate = chosen_rate(self.stored, self.fields, rate, self.datatype)
        self.fields |= {"core:datatype": self.datatype.name, "core:sample_rate": self.sample_rate}
        self.channels = int(self.fields.get("core:num_channels") or 1)
        require(self.channels <= MAX_CHANNELS, f"core:num_channels is {self.channels}; the limit is {MAX_CHANNELS}")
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
        for capture in self.captures if "core:frequency" in self.fields else []:  # misplaced, but common
            capture.setdefault("core:frequency", self.fields["core:frequency"])
        trailing_bytes = self.fields.get("core:trailing_bytes", 0)
        self._data = SampleFile(self.stored, self.datatype, self.channels, self.captures, trailing_bytes)
        self.count = self._data.count

    def _rebase(self, entries: list[Fields]) -> int:
        offset = 0 if entries and entries[0][START] < self.offset else self.offset
        for entry in entries if offset else []:
            entry[START] -= offset
        return offset

    def _check_values(self, *starts: int) -> None:
        self._checked = True
        probes = [
            self._data.values(start, max(PROBE_BYTES // self._data.sample_bytes, 1)).tobytes() for start in starts
        ]
        try:
            header = recognise(probes[0][:HEAD_BYTES])
            require(not header, f"its samples begin with a header ({header}) that its metadata does not mention")
            if doubt := check_values(self.datatype, b"".join(probes)):
                warn(f"{self.name}: {doubt}")
        except FhadvError as error:
            raise FhadvError(f"{self.name}: {error}") from error

    def read(self, start: int = 0, count: int | None = None) -> Samples:
        """complex64 [count] from sample `start` (all the rest by default, fewer at the end); full scale is 1."""
        require(start >= 0, "a read cannot start before the first sample")
        if not self._checked:
            self._check_values(start)
        parts = self._data.values(start, self.count if count is None else count)[:, self.channel or 0]
        return self.datatype.decode(parts[:, ::-1].copy() if self.swap_iq else parts)

    def chunks(self, start: int = 0, stop: int | None = None, size: int = CHUNK) -> Iterator[Samples]:
        """Samples `start` to `stop` (exclusive) as complex64 arrays of at most `size`."""
        stop = self.count if stop is None else stop
        size = max(size // self.channels, 1)
        return (self.read(first, min(size, stop - first)) for first in range(start, stop, size))

    def close(self) -> None:
        """Release the data file; a later read opens it again."""
        self._data.close()

    def verify(self) -> bool:
        """Read the whole data file and raise if it does not match core:sha512. False if none is stored."""
        assert self.stored.open_data
        stated = self.fields.get("core:sha512")
        if stated or self.stored.files[0].suffix == ".zip":  # which has a checksum of its own
            with unpacking(self.name), self.stored.open_data() as file:
                found = hashlib.file_digest(file, "sha512").hexdigest()  # type: ignore[call-overload]
            require(not stated or found == str(stated).strip().lower(), f"{self.name} does not match its core:sha512")
        return bool(stated)

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The parts between retunes and gaps, in order."""
        return find_stretches(self.captures, self.count, self.sample_rate)

    def stretches_in(self, start: int, stop: int) -> list[Stretch]:
        first = max(bisect_right(self.stretches, start, key=lambda s: s.start) - 1, 0)
        return self.stretches[first : bisect_left(self.stretches, stop, key=lambda s: s.start)]

    def stretch_at(self, position: int) -> Stretch:
        return self.stretches_in(position, position + 1)[0]

    @cached_property
    def bursts(self) -> list[Burst]:
        """The annotations that state a true class, in order, with their signal power as stored."""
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
    def truth(self) -> BurstIndex:
        """`bursts` by position, with the power that the samples show if they were scaled after it was stored."""
        gain = power_gain(self.bursts, self.read, perturbed="fhadv:attack" in self.fields)
        if self.stored.meta_path:  # thousands of plain files cannot all stay open
            self.close()
        if gain == 1:
            return BurstIndex(self.bursts)
        warn(f"{self.name}: its signal is {10 * math.log10(gain):+.1f} dB from the stored power; using the samples'")
        return BurstIndex(replace(burst, power=burst.power and burst.power * gain) for burst in self.bursts)

    @cached_property
    def plan(self) -> HopPlan | None:
        """The hop plan that it was made with, if it says."""
        return HopPlan.from_dict(self.fields["fhadv:plan"]) if "fhadv:plan" in self.fields else None


def open_recordings(
    path: str | Path,
    rate: float | None = None,
    datatype: str | None = None,
    channel: int | None = None,
    swap_iq: bool = False,
) -> list[Recording]:
    """All recordings in a file, an archive or a collection, or the SigMF ones under a folder. See `open_recording`."""
    seen: set[object] = set()
    paths = paths_in(Path(path)) if Path(path).is_dir() else [Path(path)]
    found = [stored for each in paths for stored in without_repeats(find_recordings(each), seen)]
    return [Recording(stored, rate, datatype, channel, swap_iq) for stored in found]


def open_recording(
    path: str | Path,
    rate: float | None = None,
    datatype: str | None = None,
    channel: int | None = None,
    select: str | None = None,
    swap_iq: bool = False,
) -> Recording:
    """Open a SigMF pair, archive or collection, an IQ WAV or RF64 file, a .npy, GNU Radio file-meta or raw IQ file.

    rate (samples a second), datatype (such as "ci16_le" or "cs16"): where the file does not say, or says wrongly.
    channel: which of several, from 0. select: the name of one of several recordings.
    swap_iq: the file holds Q before I, which mirrors the spectrum.
    """
    found = find_recordings(path)
    chosen = [stored for stored in found if not select or stored.name == select]
    names = ", ".join(stored.name for stored in found[:8]) + ", ..." * (len(found) > 8)
    require(len(chosen) == 1, f"{path} holds {len(found)} recording(s) ({names}); choose one with --select NAME")
    return Recording(replace(chosen[0], files=(*chosen[0].files, Path(path))), rate, datatype, channel, swap_iq)
