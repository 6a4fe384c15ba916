"""Putting true classes on captures, for `train` and `evaluate`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import guard, real_path, write_together
from gr_fhadv.recording.annotate import check_editable, edited_metadata
from gr_fhadv.recording.metadata import COUNT, START, TRUE_CLASS, Fields, box_edges
from gr_fhadv.recording.reader import Recording, open_recording
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, BurstIndex

_OF_THE_START = ("fhadv:sequence", "fhadv:nonce", "fhadv:pattern", "core:uuid")  # untrue of a burst's later piece


@dataclass(frozen=True)
class Label:
    """`count` samples (None for the rest) from `start` are of `signal_class`, a number or a name.

    fields: more for the annotation. source: where it was written, for messages.
    """

    signal_class: int | str
    start: int = 0
    count: int | None = None
    fields: Fields = field(default_factory=dict)
    source: str = ""


def parse_class(text: str, names: Sequence[str], hint: str = "") -> int:
    """The number of the class that `text` gives by number or name. `hint` ends a refusal."""
    named = [n for n, name in enumerate(names) if name == text]
    named = named or [n for n, name in enumerate(names) if name.casefold() == text.casefold()]
    digits = re.fullmatch(r"([0-9]{1,9})(?:[.,]0{1,2})?", text)
    meant = sorted({*named, *([int(digits[1])] if digits and int(digits[1]) < len(names) else [])})
    shown = "; ".join(names[:12]) + "; ..." * (len(names) > 12)
    require(meant, f"class '{text}' is not one of classes 0 to {len(names) - 1} ({shown}){hint}")
    either = " or ".join(f"class {number} ('{names[number]}')" for number in meant)
    require(len(meant) == 1, f"'{text}' may mean {either}; give the classes distinct names that are not numbers")
    return meant[0]


class _Labelling:
    """The new labels of one recording."""

    def __init__(
        self, recording: Recording, plan: HopPlan | None, names: Sequence[str] | None, origin: float | None
    ) -> None:
        self.recording, self._origin = recording, origin
        hop_plan = choose_plan(plan, (recording.name, recording.plan))
        self._plan, self._names = None if names and not plan else hop_plan, names or hop_plan.labels
        # Without a plan or model, a bare number may be meant for any model, so it gets no hop class's name.
        self._assumed = not (names or plan or recording.plan)
        self._index, self._entries = BurstIndex(), list[Fields]()
        self.bursts: list[Burst] = []

    def add(self, label: Label) -> None:
        name, total, start = self.recording.name, self.recording.count, label.start
        hint = "; give --model or --plan for other classes" * self._assumed
        number = parse_class(str(label.signal_class), self._names, hint)
        count = total - start if label.count is None else label.count
        require(
            start >= 0 and count > 0 and start + count <= total,
            f"{name} has {total} samples, so {label.count or 'the rest'} from {start} cannot be labelled",
        )
        require(not self._index.overlapping(start, start + count), f"{name}: labels overlap at sample {start}")
        self.bursts.append(Burst(start, count, number))
        self._index.extend(self.bursts[-1:])
        unnamed = self._assumed and str(label.signal_class).casefold() != self._names[number].casefold()
        text = f"class {number}" if unnamed else self._names[number]
        self._entries += [piece | {"core:label": text, **label.fields} for piece in self._boxes(self.bursts[-1])]

    def _boxes(self, burst: Burst) -> Iterator[Fields]:
        """One annotation for each tuning that the burst spans, since frequency edges are absolute."""
        recording = self.recording
        for _, group in groupby(recording.stretches_in(burst.start, burst.stop), lambda s: (s.frequency, s.origin)):
            stretches = list(group)
            first = stretches[0]
            start, stop = max(first.start, burst.start), min(stretches[-1].stop, burst.stop)
            origin = first.origin if self._origin is None else self._origin
            edges = box_edges(self._plan, burst.label, first.frequency, origin, recording.sample_rate)
            yield {START: start, COUNT: stop - start, **edges, TRUE_CLASS: burst.label}

    def _stop(self, entry: Fields) -> int:
        return int(entry[START] + entry[COUNT] if COUNT in entry else self.recording.stretch_at(entry[START]).stop)

    def _replaced(self, entry: Fields) -> bool:
        return TRUE_CLASS in entry and bool(self._index.overlapping(entry[START], self._stop(entry)))

    def _remainders(self, entry: Fields) -> list[Fields]:
        """The pieces of an old label that no new one covers."""
        covering = self._index.overlapping(entry[START], self._stop(entry))
        starts = [entry[START], *(burst.stop for burst in covering)]
        stops = [*(burst.start for burst in covering), self._stop(entry)]
        later = {key: value for key, value in entry.items() if key not in _OF_THE_START}
        return [
            (entry if start == entry[START] else later) | {START: start, COUNT: stop - start}
            for start, stop in zip(starts, stops, strict=True)
            if stop > start
        ]

    def edited(self, force: bool) -> tuple[Path, str]:
        check_editable(self.recording, self._replaced, "true classes there", force)
        return edited_metadata(self.recording, self._replaced, self._entries, self._remainders)


def label_recordings(
    labels: Mapping[Path, Sequence[Label]],
    plan: HopPlan | None = None,
    force: bool = False,
    *,
    names: Sequence[str] | None = None,
    origin: float | None = None,
    reads: Sequence[object] = (),
    **reading: Any,
) -> list[tuple[Recording, list[Burst]]]:
    """Store true classes in each recording's metadata; if any label or file is bad, none is changed.

    plan: whose classes they are; by default the recording's own, or the paper's. names: a model's classes instead.
    force: whether labels may replace others; what they do not cover of those stays.
    origin: Hz from the centre to the plan's 0 Hz, if not stored, so that viewers draw a label on its class's band.
    reads: other inputs, for the output guard. reading: `open_recording`'s options.
    """
    labellings: dict[Path, _Labelling] = {}
    for path, own in labels.items():
        source = own[0].source if own else ""
        try:
            recording = open_recording(path, **reading)
            place = real_path(recording.stored.meta_path or path)  # one recording may go by several names
            labelling = labellings.setdefault(place, _Labelling(recording, plan, names, origin))
            for label in own:
                source = label.source
                labelling.add(label)
        except FhadvError as error:
            raise FhadvError(f"{source}: {error}" if source else str(error)) from error
    edits = dict(labelling.edited(force) for labelling in labellings.values())
    guard(edits, reads, force=True)
    write_together(edits)
    return [(labelling.recording, labelling.bursts) for labelling in labellings.values()]
