"""Opening whatever a user gives `evaluate` or `train` as data."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from gr_fhadv.datasets.array_files import ARRAY_SUFFIXES, PICKLE_SUFFIXES, open_arrays
from gr_fhadv.datasets.arrays import ArrayWindows, array_windows
from gr_fhadv.errors import require
from gr_fhadv.recording.reader import Recording, open_recordings

Source = ArrayWindows | list[Recording]  # no recordings: signals are generated


def refuse_unused(reason: str, options: Mapping[str, Any]) -> None:
    """Name the first of these options that was given, since it would have no effect."""
    for name, value in options.items():
        unset = value is None or value is False or (isinstance(value, list | tuple) and not value)
        require(unset, f"{name if name.startswith('`') else '--' + name.replace('_', '-')} {reason}")


def open_source(
    iq: Any, labels: Any, snr_db: Any, classes: Sequence[str] | None, origin: float | None, reading: Mapping[str, Any]
) -> Source:
    """iq: None, an array of windows, an `.npz` or HDF5 file, or one or more captures, as paths or recordings."""
    items = [] if iq is None else list(iq) if isinstance(iq, list | tuple) else [iq]
    for_captures = {"origin": origin, **reading}
    if not all(isinstance(item, str | PathLike | Recording) for item in items):
        require(labels is not None, "windows in an array need their `labels`")
        refuse_unused("is for captures, not arrays", for_captures)
        return array_windows(iq, labels, snr_db, classes)
    refuse_unused("is only for windows given as an array", {"`labels`": labels, "`snr_db`": snr_db})
    paths = [Path(item) for item in items if not isinstance(item, Recording)]
    if any(path.suffix.lower() in (*ARRAY_SUFFIXES, *PICKLE_SUFFIXES) for path in paths):
        require(len(items) == 1, "give one .npz or HDF5 file at a time, and no captures beside it")
        refuse_unused("is for captures, not arrays", for_captures)
        return open_arrays(paths[0], classes or None)
    refuse_unused("is only for arrays, and .npz and HDF5 files", {"classes": classes})
    if not paths:
        refuse_unused("is only for captures given by name", reading if items else for_captures)
    opened = [item for item in items if isinstance(item, Recording)]
    return opened + [recording for path in paths for recording in open_recordings(path, **reading)]
