"""Writing a SigMF pair that opens, and holds what was written, whenever the process stops."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import check_writable, write_atomically
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import COUNT, RECORDER, START, Fields, serialise
from gr_fhadv.waveform.modulation import Samples

_REST = 20  # metadata is saved again only after this many times what the last save took


class RecordingWriter:
    """`fields` go into the global metadata. `inputs` are files that must not be replaced, even by force.

    Positions count the file's own samples; any core:offset is added as they are saved.
    """

    def __init__(
        self,
        path: str | Path,
        sample_rate: float,
        datatype: str = "cf32_le",
        *,
        fields: Fields | None = None,
        force: bool = False,
        inputs: Iterable[Path] = (),
    ) -> None:
        require(0 < sample_rate <= 1e12, "the sample rate must be above 0")
        require(Path(path).name, "the recording needs a name")
        self.meta_path, self.data_path = pair_of(path)
        self.datatype = Datatype.parse(datatype)
        check_writable((self.meta_path, self.data_path), force, inputs)
        described = {"core:datatype": self.datatype.name, "core:sample_rate": float(sample_rate)}
        self.fields: Fields = {"core:recorder": RECORDER, **(fields or {}), **described}
        self.count = self.clipped = 0
        self._captures: list[Fields] = [{START: 0}]
        self._annotations: list[Fields] = []
        self.save()
        self._data = self.data_path.open("wb", buffering=0)
        self._due = 0.0

    def save(self) -> None:
        """Bring the metadata up to date. It never describes more than the samples written so far."""
        began, count = time.thread_time(), self.count
        captures = self._captures[:1] + [capture for capture in self._captures[1:] if capture[START] < count]
        annotations = [
            entry | {COUNT: count - entry[START]} if entry[START] + entry.get(COUNT, 0) > count else entry
            for entry in self._annotations
            if entry[START] < count
        ]
        if offset := self.fields.get("core:offset"):
            captures, annotations = ([e | {START: e[START] + offset} for e in part] for part in (captures, annotations))
        fields = self.fields | ({"fhadv:clipped_values": self.clipped} if self.clipped else {})
        write_atomically(
            self.meta_path, serialise({"global": fields, "captures": captures, "annotations": annotations})
        )
        self._due = time.monotonic() + _REST * (time.thread_time() - began)

    def capture(self, fields: Fields) -> None:
        """Begin a capture at its core:sample_start, or add to the one that begins there."""
        if self._captures[-1][START] != fields[START]:
            self._captures.append({})
        self._captures[-1].update(fields)

    def annotate(self, fields: Fields) -> Fields:
        """Returns the writer's own copy, which may still be amended."""
        self._annotations.append(dict(fields))
        return self._annotations[-1]

    def write(self, samples: Samples) -> None:
        values, clipped = self.datatype.encode(samples)
        self.clipped += clipped
        remaining = values.view("u1").data
        try:
            while remaining:
                remaining = remaining[self._data.write(remaining) :]
            self.count += len(samples)
            if time.monotonic() >= self._due:
                self.save()
        except OSError as error:
            self.count = self._data.tell() // self.datatype.sample_bytes
            self._data.truncate(self.count * self.datatype.sample_bytes)
            raise FhadvError(
                f"cannot write {self.data_path}: {error.strerror}; it keeps the first {self.count} samples"
            ) from error

    def close(self) -> None:
        self._data.close()
        self.save()

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        # On a full disk the last saved metadata stands, and the first error is the one to report.
        with suppress(*([OSError] if error else [])):
            self.close()
