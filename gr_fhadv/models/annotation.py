"""Verdicts as annotations that inspectrum and IQEngine can draw."""

from typing import TYPE_CHECKING

from gr_fhadv.models.verdict import Verdict
from gr_fhadv.recording.annotate import check_editable, edit_annotations, verdicts_of
from gr_fhadv.recording.metadata import COUNT, PREDICTED_CLASS, START, Fields, box_edges, verdict_annotation
from gr_fhadv.recording.reader import Recording

if TYPE_CHECKING:
    from gr_fhadv.models.base import Model


def annotated_verdicts(recording: Recording) -> list[Verdict]:
    """The verdicts that `classify --annotate` or `sigmf_sink` stored in a recording."""
    return [
        Verdict(e[START], e[COUNT], e[PREDICTED_CLASS], e.get("fhadv:probabilities", []), e.get("fhadv:reason"))
        for e in recording.annotations
        if PREDICTED_CLASS in e
    ]


class VerdictNotes:
    """Other models' verdicts and the true classes stay; this model's earlier ones go only with `force`."""

    def __init__(self, recording: Recording, model: "Model", origin: float | None, force: bool) -> None:
        check_editable(recording, verdicts_of(model.name), f"verdicts of {model.name}", force)
        self._recording, self._model, self._origin = recording, model, origin
        self._entries: list[Fields] = []

    def add(self, verdict: Verdict) -> None:
        stretch = self._recording.stretch_at(verdict.sample_start)
        origin = (stretch.origin or 0) if self._origin is None else self._origin
        edges = box_edges(self._model.plan, verdict.label, stretch.frequency, origin, self._recording.sample_rate)
        name = "" if verdict.label is None else self._model.labels[verdict.label]
        self._entries.append(verdict_annotation(verdict.to_json(), self._model.name, name, edges))

    def save(self) -> None:
        edit_annotations(self._recording, verdicts_of(self._model.name), self._entries)
