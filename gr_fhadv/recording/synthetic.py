"""Recordings made by the transmitter, and the paper's dataset as SigMF shards."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import ORIGIN, START, Fields, burst_annotation
from gr_fhadv.recording.reader import CHUNK, open_recording
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.convert import Converter, check_bands_fit
from gr_fhadv.waveform.stream import Burst, whole
from gr_fhadv.waveform.transmitter import PEAK, Transmitter

if TYPE_CHECKING:
    from gr_fhadv.waveform.windows import WindowSet

SHARD_WINDOWS = 800


def safe_gain(datatype: Datatype, snr_db: float) -> float:
    """For unit signal power: a gain at which neither its peaks nor 7 sigma of noise clip an integer type."""
    return 0.9 / (PEAK + 5 * 10 ** (-snr_db / 20)) if datatype.is_integer else 1.0


def record_transmission(
    path: str | Path,
    transmitter: Transmitter,
    *,
    snr_db: float = math.inf,
    seed: int = 0,
    rate: float | None = None,
    origin: float = 0.0,
    frequency: float = 0.0,
    datatype: str = "cf32_le",
    force: bool = False,
) -> RecordingWriter:
    """Write all of a finite transmitter's samples. `origin`: Hz from `frequency` to the plan's 0 Hz."""
    plan = transmitter.plan
    require(transmitter.limit, "the recording would be empty; make it longer")
    rate = plan.sample_rate if rate is None else rate
    check_bands_fit(plan, rate, origin, str(path))
    require(abs(frequency) < 1e12, "the frequency must be a finite number of Hz")
    converter, gain = Converter(plan.sample_rate, rate, origin), safe_gain(Datatype.parse(datatype), snr_db)
    fields: Fields = {
        "core:description": "BPSK frequency-hopping bursts",
        "fhadv:plan": plan.to_dict(),
        "fhadv:seed": seed,
    }
    noise = None
    if snr_db != math.inf:
        from gr_fhadv.waveform.channel import Channel, ChannelStream

        noise, fields["fhadv:snr_db"] = ChannelStream(Channel(snr_db=snr_db), seed), snr_db
    with RecordingWriter(path, rate, datatype, fields=fields, force=force) as writer:
        writer.capture({START: 0, "core:frequency": frequency, ORIGIN: frequency + origin})
        ended = False
        while not ended:
            samples, bursts = transmitter.read(CHUNK)
            ended = not len(samples)
            for burst in bursts:
                stored = replace(burst.resampled(converter.ratio), power=(burst.power or 1) * gain**2)
                writer.annotate(burst_annotation(stored, plan, frequency + origin))
            for stage in (noise, converter) if noise else (converter,):
                samples = whole(stage, samples) if ended else stage.process(samples)
            writer.write(samples if gain == 1 else samples * np.float32(gain))
    return writer


def _holds(path: Path, fields: Fields, datatype: Datatype, samples: int) -> bool | None:
    """Whether a shard from an earlier run is complete; None if the files there are not such a shard."""
    try:
        found = open_recording(path)
    except FhadvError:
        return False if not any(file.exists() for file in pair_of(path)[1:]) else None
    if found.fields.get("fhadv:shard") != fields["fhadv:shard"] or found.datatype != datatype:
        return None
    return found.count == samples == sum(burst.count for burst in found.bursts)


def write_shards(folder: Path, split: str, windows: "WindowSet", datatype: str, force: bool) -> Iterator[int]:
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


def _identity(windows: "WindowSet", first: int) -> str:
    return hashlib.sha256(f"{first} of {windows!r}".encode()).hexdigest()[:16]
