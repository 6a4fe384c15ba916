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
    """`fields` go into the global metadata. `inputs` are files that must not be replaced, even by force."""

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
        self._save()
        self._data = self.data_path.open("wb", buffering=0)
        self._due = 0.0

    def _save(self) -> None:
        began = time.thread_time()
        metadata = {"global": self.fields, "captures": self._captures, "annotations": self._annotations}
        write_atomically(self.meta_path, serialise(metadata))
        self._due, self._stale = time.monotonic() + _REST * (time.thread_time() - began), False

    def capture(self, fields: Fields) -> None:
        """Begin a capture at its core:sample_start, or add to the one that begins there."""
        if self._captures[-1][START] != fields[START]:
            self._captures.append({})
        self._captures[-1].update(fields)
        self._stale = True

    def annotate(self, fields: Fields) -> None:
        self._annotations.append(dict(fields))
        self._stale = True

    def write(self, samples: Samples) -> None:
        values, clipped = self.datatype.encode(samples)
        self.clipped += clipped
        remaining = values.view("u1").data
        try:
            if self._stale and time.monotonic() >= self._due:
                self._save()
            while remaining:
                remaining = remaining[self._data.write(remaining) :]
        except OSError as error:
            self.count = self._data.tell() // self.datatype.sample_bytes
            self._data.truncate(self.count * self.datatype.sample_bytes)
            raise FhadvError(
                f"cannot write {self.data_path}: {error.strerror}; it keeps the first {self.count} samples"
            ) from error
        self.count += len(samples)

    def close(self) -> None:
        if self._data.closed:
            return
        self._data.close()
        self._captures[1:] = [capture for capture in self._captures[1:] if capture[START] < self.count]
        self._annotations = [entry for entry in self._annotations if entry[START] < self.count]
        for entry in self._annotations:
            if entry[START] + entry.get(COUNT, 0) > self.count:
                entry[COUNT] = self.count - entry[START]
        if self.clipped:
            self.fields["fhadv:clipped_values"] = self.clipped
        self._save()

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        # On a full disk the last saved metadata stands, and the first error is the one to report.
        with suppress(*([OSError] if error else [])):
            self.close()
