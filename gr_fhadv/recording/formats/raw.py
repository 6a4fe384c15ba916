"""Bare samples, described by the file's name."""

from pathlib import Path

from gr_fhadv.recording.containers import DATA, RAW, Stored, opener, pair_of
from gr_fhadv.recording.formats import names
from gr_fhadv.recording.metadata import Fields


def as_dataset(path: Path, format: str, fields: Fields, captures: list[Fields]) -> Stored:
    """A file as what SigMF calls a non-conforming dataset. Annotating saves this metadata beside it."""
    fields = {"core:dataset": None if path.name.endswith(DATA) else path.name, **fields}
    metadata = {"global": {key: value for key, value in fields.items() if value}, "captures": captures}
    return Stored(path.name, metadata, opener(path), path.stat().st_size, (path,), pair_of(path)[0], format)


def describe(path: Path) -> Stored:
    fields = {"core:datatype": names.datatype_in(path.name), "core:sample_rate": names.rate_in(path.name)}
    return as_dataset(path, RAW, fields, [names.capture_in(path.name)])
