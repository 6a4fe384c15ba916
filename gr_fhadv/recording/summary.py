"""What `fhadv info` says about recordings."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gr_fhadv.errors import FhadvError, describe, require
from gr_fhadv.recording.finding import find_recordings, paths_in, without_repeats
from gr_fhadv.recording.metadata import PREDICTED_CLASS, Fields
from gr_fhadv.recording.reader import Recording


def _facts(recording: Recording, verify: bool) -> Fields:
    first = recording.stretches[0] if recording.count else None
    return {
        "name": recording.name,
        "format": recording.stored.format,
        "description": recording.fields.get("core:description"),
        "incomplete": recording.incomplete or None,
        "datatype": recording.datatype.name,
        "swapped_iq": recording.swap_iq or None,
        "sample_rate": recording.sample_rate,
        "samples": recording.count,
        "seconds": recording.count / recording.sample_rate,
        "channels": recording.channels,
        "frequency": first and first.capture.get("core:frequency"),
        "origin": first and first.origin,
        "captures": len(recording.captures),
        "unbroken_stretches": len(recording.stretches),
        "annotations": len(recording.annotations),
        "bursts_by_class": dict(sorted(Counter(burst.label for burst in recording.bursts).items())) or None,
        "verdicts": sum(PREDICTED_CLASS in entry for entry in recording.annotations),
        "snr_db": recording.fields.get("fhadv:snr_db"),
        "attack": recording.fields.get("fhadv:attack"),
        "sha512": ("matches" if recording.verify() else "none stored") if verify else None,
    }


def summarise(path: Path, select: str | None = None, verify: bool = False, **reading: Any) -> Iterator[Fields | str]:
    """The facts of each recording in a file or folder, or one line on why it cannot be read.

    select: only the one of this name. verify: check core:sha512. reading: `open_recording`'s other options.
    """
    seen: set[object] = set()
    names, reading["channel"] = [], reading.get("channel") or 0
    for each in paths_in(path, all_formats=True) if path.is_dir() else [path]:
        try:
            found = without_repeats(find_recordings(each), seen)
        except (FhadvError, OSError) as error:
            found = []
            yield describe(error)
        names += [stored.name for stored in found]
        for stored in found:
            try:
                if not select or stored.name == select:
                    yield _facts(Recording(stored, **reading), verify)
            except (FhadvError, OSError) as error:
                yield describe(error)
    require(not select or not names or select in names, f"{path} holds no '{select}', but {', '.join(names[:8])}")
