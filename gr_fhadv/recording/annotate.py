"""Changing the annotations of an existing recording. Its samples and the rest of its metadata stay as they are."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import guard, write_atomically
from gr_fhadv.recording.containers import RAW, SIGMF, read_metadata
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.description import warn
from gr_fhadv.recording.metadata import (
    EDGES,
    EXTENSION,
    PREDICTED_CLASS,
    START,
    Fields,
    as_text,
    serialise,
    tidy_fields,
)
from gr_fhadv.recording.reader import Recording

Chooser = Callable[[Fields], bool]  # given one of `Recording.annotations`


def verdicts_of(model: str) -> Chooser:
    return lambda entry: PREDICTED_CLASS in entry and entry.get("fhadv:model") == model


def check_editable(recording: Recording, replaced: Chooser, what: str, force: bool) -> None:
    """Refuse, before any work, a recording that cannot be annotated, or without `force` one that has `what` already."""
    stored = recording.stored
    fix = "is inside an archive; unpack it" if stored.format == SIGMF else "holds I and Q apart; save it as complex64"
    require(stored.meta_path, f"{recording.name} {fix} to add annotations")
    require(not recording.problem, f"{recording.name} cannot be annotated until this is mended: {recording.problem}")
    guard([stored.meta_path], force=True)
    require(
        force or not any(map(replaced, recording.annotations)),
        f"{recording.name} already has {what}; replace them with --force",
    )


def _as_stored(recording: Recording, entries: Iterable[Fields]) -> Iterator[Fields]:
    """With the file's own offset and, if I and Q were swapped, its mirrored spectrum."""
    for entry in entries:
        if recording.swap_iq and all(key in entry for key in EDGES):
            centre = recording.stretch_at(entry[START]).frequency
            entry = entry | dict(zip(EDGES, (2 * centre - entry[key] for key in reversed(EDGES)), strict=True))
        yield entry | {START: entry[START] + recording.annotation_offset}


def _first_metadata(recording: Recording) -> Fields:
    """For a file that is not SigMF: what its header or name says, and what --rate and --datatype add to that."""
    fields = dict(recording.fields)
    stated = recording.stored.metadata["global"]
    if recording.stored.format != RAW and "core:sample_rate" in stated:
        fields["core:sample_rate"] = stated["core:sample_rate"]
    captures = [{"core:frequency": 0.0} | capture for capture in recording.captures]  # IQEngine needs one
    metadata: Fields = json.loads(serialise({"global": fields, "captures": captures, "annotations": []}))
    metadata["global"]["core:datatype"] = recording.datatype.name  # even 24 bits, which the schema lacks
    return metadata


def _warn_of_other_positions(recording: Recording, stated: object) -> None:
    with suppress(FhadvError):
        if Datatype.parse(stated).sample_bytes != recording.datatype.sample_bytes:
            warn(
                f"{recording.name}: the annotations count {recording.datatype.name} samples; its metadata says {stated}"
            )


def edited_metadata(
    recording: Recording,
    replaced: Chooser,
    added: Iterable[Fields],
    kept: Callable[[Fields], list[Fields]] | None = None,
) -> tuple[Path, str]:
    """The metadata file and its new text. `kept` gives the pieces that stay of a replaced annotation."""
    path = recording.stored.meta_path
    assert path
    # Read again, since another command may have annotated it while this one worked.
    metadata, problem = read_metadata(path) if path.exists() else (_first_metadata(recording), "")
    require(not problem, f"{path}: {problem}")
    _warn_of_other_positions(recording, metadata["global"].get("core:datatype"))
    placed, offset = [], recording.annotation_offset
    for written in metadata.get("annotations") or []:
        entry = tidy_fields(written, "each of the annotations")
        entry[START] = entry.get(START, offset) - offset
        if not replaced(entry):
            placed.append((entry[START] + offset, written))
        elif kept:
            placed += [(piece[START] + offset, piece | {START: piece[START] + offset}) for piece in kept(entry)]
    placed += [(entry[START], entry) for entry in _as_stored(recording, added)]
    metadata["annotations"] = [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
    # SigMF requires that the namespace of the new keys is declared.
    extensions = metadata["global"]["core:extensions"] = metadata["global"].get("core:extensions") or []
    if isinstance(extensions, list) and not any(isinstance(e, dict) and e.get("name") == "fhadv" for e in extensions):
        extensions.append(EXTENSION)
    return path, as_text(metadata)


def edit_annotations(recording: Recording, replaced: Chooser, added: Iterable[Fields]) -> None:
    """Remove the annotations that `replaced` chooses, and add others. Other formats get SigMF metadata beside them."""
    write_atomically(*edited_metadata(recording, replaced, added))
