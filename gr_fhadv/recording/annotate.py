"""Adding true classes or verdicts to an existing recording's metadata. Its samples are never touched."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import write_atomically
from gr_fhadv.recording.containers import DATA
from gr_fhadv.recording.metadata import (
    COUNT,
    PREDICTED_CLASS,
    START,
    TRUE_CLASS,
    Fields,
    burst_annotation,
    serialise,
    tidy,
)
from gr_fhadv.recording.reader import Recording, open_recording
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, BurstIndex

Span = tuple[int, int | None, int]  # start, count (None for the rest), class
MAX_CSV_BYTES = 64 << 20


def check_editable(recording: Recording, replaced: Callable[[Fields], bool], what: str, force: bool) -> None:
    require(recording.stored.meta_path, f"{recording.name} is inside an archive; unpack it to add annotations")
    require(
        force or not any(map(replaced, recording.annotations)),
        f"{recording.name} already has {what}; replace them with --force",
    )


def edit_annotations(recording: Recording, replaced: Callable[[Fields], bool], added: Iterable[Fields]) -> None:
    """A raw file gets a metadata file beside it; what was given as --rate or --datatype is filled in."""
    stored = recording.stored
    assert stored.meta_path
    metadata = tidy(stored.metadata or {"global": {}, "captures": [{}]})
    if stored.metadata is None and not stored.name.endswith(DATA):
        metadata["global"]["core:dataset"] = stored.name
    metadata["global"] |= {"core:datatype": recording.datatype.name, "core:sample_rate": recording.sample_rate}
    entries = [*(entry for entry in recording.annotations if not replaced(entry)), *added]
    metadata["annotations"] = [{**entry, START: entry[START] + recording.annotation_offset} for entry in entries]
    write_atomically(stored.meta_path.resolve(), serialise(metadata))


def verdicts_of(model: str) -> Callable[[Fields], bool]:
    return lambda entry: PREDICTED_CLASS in entry and entry.get("fhadv:model") == model


def _checked_labels(
    recording: Recording, spans: Sequence[Span], plan: HopPlan, force: bool
) -> tuple[list[Burst], Callable[[], None]]:
    """The labels as bursts, and the action that writes them."""
    index, bursts = BurstIndex(), []
    for start, given, label in spans:
        count = recording.count - start if given is None else given
        require(
            start >= 0 and count > 0 and start + count <= recording.count,
            f"{recording.name} has {recording.count} samples, so {count} from {start} cannot be labelled",
        )
        require(not index.overlapping(start, start + count), f"{recording.name}: labels overlap at sample {start}")
        bursts.append(Burst(start, count, label))
        index.extend(bursts[-1:])

    def replaced(entry: Fields) -> bool:
        stop = entry[START] + entry.get(COUNT, recording.count)
        return TRUE_CLASS in entry and bool(index.overlapping(entry[START], stop))

    def described(burst: Burst) -> Fields:
        stretch = recording.stretch_at(burst.start)
        fields = burst_annotation(burst, plan, stretch.frequency + (stretch.origin or 0))
        return {key: value for key, value in fields.items() if stretch.origin is not None or "edge" not in key}

    check_editable(recording, replaced, "true classes there", force)
    return bursts, lambda: edit_annotations(recording, replaced, map(described, bursts))


def label_recordings(
    labels: Mapping[Path, Sequence[Span]], plan: HopPlan, force: bool = False, **reading: Any
) -> list[tuple[Recording, list[Burst]]]:
    """Nothing is written unless all labels are good. `reading` goes to `open_recording`."""
    merged: dict[Path, tuple[Recording, list[Span]]] = {}
    for path, spans in labels.items():  # one recording may go by several names
        recording = open_recording(path, **reading)
        merged.setdefault(recording.stored.files[0].resolve(), (recording, []))[1].extend(spans)
    checked = [(recording, *_checked_labels(recording, spans, plan, force)) for recording, spans in merged.values()]
    for *_, write in checked:
        write()
    return [(recording, bursts) for recording, bursts, _ in checked]


def parse_class(text: str, plan: HopPlan) -> int:
    """A class's number or name."""
    names = [name.casefold() for name in plan.labels]
    return names.index(text.casefold()) if text.casefold() in names else _whole(text, "class")


def _whole(text: str, column: str) -> int:
    # "5.000" may mean five thousand, and a spreadsheet's "1.23E+07" has lost digits, so neither is taken.
    match = re.fullmatch(r"([0-9]{1,19})(?:\.0{1,2})?", text)
    if match is None:
        raise FhadvError(f"{column} '{text}' is not a plain whole number; write all its digits and nothing else")
    return int(match[1])


def read_label_table(path: Path, plan: HopPlan) -> dict[Path, list[Span]]:
    """A CSV with columns file and class, and optionally start and count; files are relative to it."""
    require(path.stat().st_size <= MAX_CSV_BYTES, f"{path} is larger than the {MAX_CSV_BYTES >> 20} MB limit")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        tables = [
            [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=d, skipinitialspace=True)]
            for d in ",;\t"
        ]
    except (UnicodeError, csv.Error) as error:
        raise FhadvError(f"{path} cannot be read as CSV; save it as UTF-8 ({error})") from error
    headed = [
        (rows, number)
        for rows in tables
        for number, row in enumerate(rows)
        if {"file", "class"} <= {cell.lower() for cell in row}
    ]
    require(headed, f"{path} needs a header row with the columns file and class (and optionally start and count)")
    rows, first = headed[0]
    header = [cell.lower().removeprefix("sample_") for cell in rows[first]]
    labels: dict[Path, list[Span]] = {}
    for number, row in enumerate(rows[first + 1 :], first + 2):
        if not any(row) or row == rows[first]:
            continue
        cells = dict(zip(header, row, strict=False))
        try:
            require(not any(row[len(header) :]), "it has more cells than the header")
            require(cells.get("file") and cells.get("class"), "file or class is missing")
            start = _whole(cells.get("start") or "0", "start")
            count = _whole(cells["count"], "count") if cells.get("count") else None
            labels.setdefault(path.parent / cells["file"], []).append((start, count, parse_class(cells["class"], plan)))
        except FhadvError as error:
            raise FhadvError(f"{path}, row {number}: {error}") from error
    require(labels, f"{path} has no rows under its header")
    return labels
