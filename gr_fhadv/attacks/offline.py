"""Attacking a recording into a new one of the same rate and length."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from gr_fhadv.attacks.air.interleave import condition_of
from gr_fhadv.attacks.retuned import RetunedAttack
from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.attacks.stream import Tally
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import tuned_for
from gr_fhadv.models.plans import plan_for
from gr_fhadv.progress import Progress, no_progress
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.levels import unclipped
from gr_fhadv.recording.metadata import PREDICTED_CLASS, SIGNAL_POWER, START, TRUE_CLASS, Fields
from gr_fhadv.recording.reader import Recording
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.modulation import Samples

# These describe the input's bytes or its place in a collection, which the output does not share.
_NOT_INHERITED = {
    f"core:{name}"
    for name in ("sha512", "dataset", "trailing_bytes", "header_bytes", "metadata_only", "collection", "data_doi")
} | {"fhadv:clipped_values", "fhadv:shard"}
_METHOD = "fhadv:method"


def _inherited(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if key not in _NOT_INHERITED}


def attack_recording(
    recording: Recording,
    path: str | Path,
    model: Model,
    settings: StreamSettings | None = None,
    *,
    origin: float | None = None,
    datatype: str = "cf32_le",
    force: bool = False,
    progress: Progress = no_progress,
) -> Tally:
    """Write `recording`, with a perturbation against `model` added, to the SigMF pair named `path`.

    settings: the method and its budget; digital BPNT-JSMA by default.
    origin: Hz from the capture's centre to the plan's 0 Hz, if not as stored.
    datatype: of the output. Where an integer one would clip, the whole output is scaled down to fit.
    force: replace an existing recording. progress: called with the samples done, their total and a remark.

    Metadata is kept, except verdicts, which were about other samples. Returns the power added, as a `Tally`.
    """
    settings, plan = settings or StreamSettings(), plan_for(model, None, (recording.name, recording.plan))
    if Datatype.parse(datatype).is_integer:
        settings = settings.for_conversion()
    inputs, settings = [recording, *settings.files], settings.preloaded(model, plan)
    stretches = tuned_for(recording, model, origin)
    require(
        recording.bursts or not settings.interleave,
        f"{recording.name} has no annotated bursts to interleave; make it with `fhadv generate`",
    )
    conditions = {burst.start: condition_of(burst, plan) for burst in recording.bursts if settings.interleave}

    rate = recording.sample_rate
    attacks = (RetunedAttack(settings, model, plan, rate, stretch.origin, recording.name) for stretch in stretches)
    first = next(attacks)  # bad settings must fail before any file is made
    fields = _inherited(recording.fields) | {"fhadv:attack": settings.describe(model)}
    if recording.channels > 1:
        fields["core:num_channels"] = 1
    total, methods = Tally(), dict[int, str]()

    def attacked() -> Iterator[Samples]:
        done = 0
        for stretch, attack in zip(stretches, chain([first], attacks), strict=True):
            bursts = stretch.file_bursts
            for chunk in stretch.file_chunks():
                yield attack.process(chunk, bursts)
                bursts, done = [], done + len(chunk)
                progress(done, recording.count, "attacking")
            yield attack.flush()
            total.add(attack.stream.tally)
            methods.update((stretch.stretch.start + start, method) for start, method in attack.take_methods())

    with (
        RecordingWriter(path, rate, datatype, fields=fields, force=force, inputs=inputs) as writer,
        unclipped(attacked(), writer.datatype, writer.data_path.parent) as (gain, chunks),
    ):
        for capture in recording.captures:
            writer.capture(_inherited(capture))
        written = []
        for entry in recording.annotations:
            if PREDICTED_CLASS not in entry:
                condition = conditions.get(entry[START]) if TRUE_CLASS in entry else None
                power = {SIGNAL_POWER: entry[SIGNAL_POWER] * gain**2} if entry.get(SIGNAL_POWER) else {}
                written.append(writer.annotate(entry | power | ({"fhadv:condition": condition} if condition else {})))
        for chunk in chunks:
            writer.write(chunk)
        for entry in written:
            entry.pop(_METHOD, None)  # that of an earlier attack
            if TRUE_CLASS in entry and entry[START] in methods:
                entry[_METHOD] = methods[entry[START]]
        if total.methods:
            writer.fields["fhadv:attack"]["bursts_by_method"] = dict(total.methods)
        reference = "signal" if total.power_known else "input"
        writer.fields["fhadv:attack"] |= {"psr_db": total.psr_db, "psr_reference": reference, "gain": gain}
    return total
