"""The paper's dataset as SigMF shards."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gr_fhadv.datasets.generated import WindowSet
from gr_fhadv.errors import FhadvError
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import ORIGIN, START, Fields, burst_annotation
from gr_fhadv.recording.reader import open_recording
from gr_fhadv.recording.synthetic import safe_gain
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.stream import Burst

SHARD_WINDOWS = 800


def _holds(path: Path, fields: Fields, datatype: Datatype, samples: int) -> bool | None:
    """Whether a shard from an earlier run is complete; None if the files there are not such a shard."""
    try:
        found = open_recording(path)
    except FhadvError:
        return False if not any(file.exists() for file in pair_of(path)[1:]) else None
    if found.fields.get("fhadv:shard") != fields["fhadv:shard"] or found.datatype != datatype:
        return None
    return found.count == samples == sum(burst.count for burst in found.bursts)


def write_shards(folder: Path, split: str, windows: WindowSet, datatype: str, force: bool) -> Iterator[int]:
    """Write what is still missing of one split, and yield how many windows each step covered."""
    kind, plan = Datatype.parse(datatype), windows.plan
    for number, first in enumerate(range(0, len(windows), SHARD_WINDOWS)):
        indices = range(first, min(first + SHARD_WINDOWS, len(windows)))
        path = folder / f"{split}-{number:03d}"
        fields = {
            "core:description": f"Frequency-hopping windows, {split} split",
            "fhadv:plan": plan.to_dict(),
            "fhadv:seed": windows.seed,
            "fhadv:split": split,
            "fhadv:shard": _identity(windows, first),
        }
        complete = _holds(path, fields, kind, len(indices) * plan.window)
        if complete:
            yield len(indices)
            continue
        with RecordingWriter(path, plan.sample_rate, datatype, fields=fields, force=force or complete is False) as out:
            for index in indices:
                window = windows[index]
                gain = safe_gain(kind, window.snr_db)
                # The jump in the global index says that each window stands alone.
                out.capture({START: out.count, "core:global_index": 2 * out.count, "core:frequency": 0, ORIGIN: 0})
                burst = Burst(out.count, plan.window, window.label, gain**2)
                out.annotate(burst_annotation(burst, plan) | {"fhadv:snr_db": window.snr_db})
                out.write(window.iq.numpy() * np.float32(gain))
                yield 1


def _identity(windows: WindowSet, first: int) -> str:
    return hashlib.sha256(f"{first} of {windows!r}".encode()).hexdigest()[:16]
