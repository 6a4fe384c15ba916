"""Recordings made by the transmitter."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gr_fhadv.errors import require
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import ORIGIN, START, Fields, burst_annotation
from gr_fhadv.recording.reader import CHUNK
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.convert import Converter, check_bands_fit, classes_held
from gr_fhadv.waveform.stream import whole
from gr_fhadv.waveform.transmitter import PEAK, Transmitter

MAX_SECONDS = 86_400  # 9 TB at the paper's rate
TOO_LONG = f"a generated recording may last at most {MAX_SECONDS} seconds"


def safe_gain(datatype: Datatype, snr_db: float) -> float:
    """The gain at which a signal of power 1 and its noise do not clip an integer type; 1 for floats.

    Five times the noise's RMS is 7 standard deviations of I or Q, which one value in 10^12 passes.
    """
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
    inputs: Iterable[object] = (),
) -> RecordingWriter:
    """Write all of a finite transmitter's samples as SigMF, with each burst annotated.

    snr_db: of white noise over the plan's sample rate, drawn from `seed`. rate: samples a second, if not the plan's.
    frequency: the centre to record, in Hz. origin: Hz from it to the plan's 0 Hz. inputs: files never to replace.
    """
    plan = transmitter.plan
    require(transmitter.limit, "the recording would be empty; make it longer")
    require((transmitter.limit or 0) <= MAX_SECONDS * plan.sample_rate, TOO_LONG)
    require(abs(snr_db) <= 200 or snr_db == math.inf, "the SNR must be from -200 to 200 dB")
    rate = plan.sample_rate if rate is None else rate
    if not set(transmitter.classes) <= set(classes_held(plan, rate, origin, str(path))):
        check_bands_fit(plan, rate, origin, str(path))
    require(abs(frequency) < 1e12, "the frequency must be a finite number of Hz")
    converter, gain = Converter(plan.sample_rate, rate, origin), safe_gain(Datatype.parse(datatype), snr_db)
    fields: Fields = {
        "core:description": "BPSK frequency-hopping bursts",
        "fhadv:plan": plan.to_dict(),
        "fhadv:seed": seed,
    }
    fields |= {"fhadv:patterns": transmitter.patterns} if transmitter.patterns else {}
    noise = None
    if snr_db != math.inf:
        from gr_fhadv.waveform import Channel, ChannelStream

        noise, fields["fhadv:snr_db"] = ChannelStream(Channel(snr_db=snr_db), seed), snr_db
    with RecordingWriter(path, rate, datatype, fields=fields, force=force, inputs=inputs) as writer:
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
