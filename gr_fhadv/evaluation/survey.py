"""What `fhadv classify` does: classify a recording, count the verdicts, and score them where the truth is known."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gr_fhadv.errors import FhadvError
from gr_fhadv.evaluation.rows import Row
from gr_fhadv.evaluation.scoring import Score, column, score_verdicts
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import classify_recording
from gr_fhadv.models.plans import plan_for, shares_classes
from gr_fhadv.models.verdict import REASONS, Verdict
from gr_fhadv.recording.reader import Recording


@dataclass(frozen=True)
class Survey:
    """rows: label, name, windows and share, for each class and each reason. score: over the labelled bursts.

    conflict: why the recording's true classes are not the model's, and so were not scored; or "".
    """

    rows: list[Row]
    score: Score
    conflict: str


def _conflict(recording: Recording, model: Model) -> str:
    try:
        plan = plan_for(model, None, (recording.name, recording.plan))
    except FhadvError as error:  # the verdicts are still right: another plan's signal is just a foreign one
        return str(error)
    highest = max(burst.label for burst in recording.bursts)
    if highest >= len(model.labels) or (recording.plan and not shares_classes(model, plan)):
        return f"the classes of {recording.name} are not those of model {model.name}"
    return ""


def survey_recording(
    recording: Recording,
    model: Model,
    origin: float | None = None,
    detect: bool = True,
    offset_hz: float = 0.0,
    sinks: Sequence[Callable[[Verdict], object]] = (),
) -> Survey:
    """The arguments are those of `classify_recording`; each of `sinks` is called with each verdict in turn."""
    names = [*enumerate(model.labels), *((None, reason) for reason in REASONS)]
    counts = [0] * len(names)

    def counted() -> Iterator[Verdict]:
        for verdict in classify_recording(recording, model, origin, detect, offset_hz):
            counts[column(verdict)] += 1
            for sink in sinks:
                sink(verdict)
            yield verdict

    conflict = _conflict(recording, model) if recording.bursts else ""
    score = score_verdicts(counted(), () if conflict else recording.bursts, len(model.labels))
    rows = [
        {"label": label, "name": name, "windows": count, "share": count / sum(counts)}
        for (label, name), count in zip(names, counts, strict=True)
    ]
    return Survey(rows, score, conflict)
