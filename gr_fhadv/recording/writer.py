"""Writing a SigMF pair that opens, holds what was written and says whether it is whole, whenever the process stops."""

import itertools
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import create_like, guard, real_path, write_atomically
from gr_fhadv.recording.containers import DATA, META, pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import COUNT, INCOMPLETE, MAX_RATE, RECORDER, START, Fields, serialise
from gr_fhadv.waveform.modulation import Samples

_SAVE_INTERVAL = 20  # times what the last save of the metadata took, so that saving costs at most 5% of the time


def _spare_pair(data: Path) -> tuple[Path, Path]:
    """Unused names beside `data`, which leave alone what an earlier killed run left."""
    base = str(data).removesuffix(DATA)
    pairs = (pair_of(f"{base}.incomplete{f'-{n}' if n > 1 else ''}") for n in itertools.count(1))
    return next(pair for pair in pairs if not any(map(os.path.lexists, pair)))


class RecordingWriter:
    """Writes a SigMF pair piece by piece; use it in a `with` statement, or call `close`.

    Until it is closed the metadata says `fhadv:incomplete`. A recording that it replaces stays as it is until then,
    and the new one is called NAME.incomplete. Positions count the file's own samples from 0.

    path: the base name. sample_rate: samples a second. datatype: any complex SigMF datatype.
    fields: more global metadata. force: whether an existing recording may be replaced.
    inputs: paths and recordings that must not be replaced, even by force.
    """

    def __init__(
        self,
        path: str | Path,
        sample_rate: float,
        datatype: str = "cf32_le",
        *,
        fields: Fields | None = None,
        force: bool = False,
        inputs: Iterable[object] = (),
    ) -> None:
        require(0 < sample_rate <= MAX_RATE, f"the sample rate must be above 0 and at most {MAX_RATE:g}")
        require(Path(path).name not in ("", "..", META, DATA), "the recording needs a name")
        self.meta_path, self.data_path = pair_of(path)
        self.datatype = Datatype.parse(datatype)
        guard((self.meta_path, self.data_path), inputs, force)
        described = {"core:datatype": self.datatype.name, "core:sample_rate": float(sample_rate)}
        self.fields: Fields = {"core:recorder": RECORDER, **(fields or {}), **described}
        self.count = self.clipped = 0
        self._captures: list[Fields] = [{START: 0}]
        self._annotations: list[Fields] = []
        self._final = real_path(self.meta_path), real_path(self.data_path)
        self._current = _spare_pair(self._final[1]) if any(map(Path.exists, self._final)) else self._final
        if self._current != self._final:
            create_like(self._current[0], self._final[0]).close()
        self._whole = self._failed = False
        self.save()
        self._data = create_like(self._current[1], self._final[1])
        self._due = 0.0

    def save(self) -> None:
        """Bring the metadata up to date. It never describes more than the samples written so far."""
        began, count = time.thread_time(), self.count
        captures = self._captures[:1] + [capture for capture in self._captures[1:] if capture[START] < count]
        captures = [
            each | {"core:frequency": each.get("core:frequency", 0.0)} for each in captures
        ]  # IQEngine needs it
        annotations = [
            entry | {COUNT: count - entry[START]} if entry[START] + entry.get(COUNT, 0) > count else entry
            for entry in self._annotations
            if entry[START] < count
        ]
        if offset := self.fields.get("core:offset"):
            captures, annotations = ([e | {START: e[START] + offset} for e in part] for part in (captures, annotations))
        fields = self.fields | ({"fhadv:clipped_values": self.clipped} if self.clipped else {})
        fields |= {} if self._whole else {INCOMPLETE: True}
        write_atomically(
            self._current[0], serialise({"global": fields, "captures": captures, "annotations": annotations})
        )
        self._due = time.monotonic() + _SAVE_INTERVAL * (time.thread_time() - began)

    def capture(self, fields: Fields) -> None:
        """Begin a capture at its core:sample_start, or add to the one that begins there."""
        if self._captures[-1][START] != fields[START]:
            self._captures.append({})
        self._captures[-1].update(fields)

    def annotate(self, fields: Fields) -> Fields:
        """Add an annotation. Returns the writer's own copy, which may still be amended."""
        self._annotations.append(dict(fields))
        return self._annotations[-1]

    def write(self, samples: Samples) -> None:
        """Append complex samples, [n], with full scale 1. After `close`, this goes on with the same recording."""
        if self._data.closed:
            self._whole = False
            self.save()
            self._data = self._current[1].open("ab", buffering=0)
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
            self._failed = True
            kept = "keeps the first" if self._current == self._final else "is unchanged; the disk had room for"
            raise FhadvError(
                f"cannot write {self.data_path}: {error.strerror}; it {kept} {self.count} samples"
            ) from error

    def close(self) -> None:
        """Mark the recording as whole, and put it in the place of any that it replaces."""
        self._data.close()
        if self._current != self._final and not self._failed:
            # Two files cannot be renamed at once, so the pair says "incomplete" while they are swapped.
            (spare_meta, spare_data), self._current = self._current, self._final
            self.save()
            spare_data.replace(self._final[1])
            spare_meta.unlink()
        self._whole = not self._failed
        self.save()

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            self.close()
            return
        self._data.close()
        with suppress(OSError):  # on a full disk the last saved metadata stands, and the first error is reported
            if self._current == self._final and self.count:
                self.save()
            else:
                for path in self._current:
                    path.unlink()
