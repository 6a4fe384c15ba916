"""Turning a stream's tags and a flowgraph's messages into a recording's captures and annotations."""

import json
import threading
from collections.abc import Callable
from typing import Any

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.failure import Salvageable, to_salvage
from gr_fhadv.blocks.support.tags import Tag, bursts_in, from_pmt
from gr_fhadv.blocks.support.tuning import Piece, Tuning
from gr_fhadv.errors import require
from gr_fhadv.recording import metadata
from gr_fhadv.recording.metadata import COUNT, START, Fields
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.plan import HopPlan

_INDEX, _DATE = "core:global_index", "core:datetime"


class Scribe(Salvageable):
    """Writes one recording for the stream's thread and the messages' threads. A second stream is added to it."""

    def __init__(self, open_writer: Callable[[], RecordingWriter], plan: HopPlan, tuning: Tuning) -> None:
        self._open_writer, self._plan, self._tuning = open_writer, plan, tuning
        self._writer: RecordingWriter | None = None
        self._lock = threading.RLock()
        self._burst: Fields = {START: 0, COUNT: 0}
        self._radio: Fields = {}
        self._stream_start = self._capture_start = self._lost = 0
        self._dated = False
        to_salvage.add(self)

    @property
    def writer(self) -> RecordingWriter:
        """Files are made only once something arrives, so that a flowgraph that fails to start replaces none."""
        with self._lock:
            if self._writer is None:
                self._writer = self._open_writer()
                self._describe_capture({})
            return self._writer

    @property
    def _origin_frequency(self) -> float:
        return (self._tuning.frequency or 0.0) + (self._tuning.origin or 0.0)

    def begin_stream(self) -> None:
        """Offsets count from 0 again."""
        self._stream_start = self._writer.count if self._writer else 0
        self._tuning.reset()

    def write(self, samples: Items, start: int, tags: list[Tag]) -> None:
        with self._lock:
            for piece in self._tuning.pieces(start, start + len(samples), tags):
                follows_a_stream = piece.start == 0 and self._stream_start > 0
                self._note_capture(piece._replace(broken=True, lost=None) if follows_a_stream else piece)
                for each in sorted(piece.tags, key=lambda t: (t.offset, t.key != keys.BURST)):
                    self._note(each._replace(offset=self._stream_start + each.offset))
                self.writer.write(samples[piece.start - start : piece.stop - start])

    def _describe_capture(self, fields: Fields) -> None:
        known: Fields = {START: self._capture_start, "core:frequency": self._tuning.frequency or 0.0}
        known |= {} if self._tuning.origin is None else {metadata.ORIGIN: self._origin_frequency}
        known |= {_INDEX: self._capture_start + self._lost} if self._lost else {}
        self.writer.capture(known | self._radio | fields)

    def _note_capture(self, piece: Piece) -> None:
        position, stored = self._stream_start + piece.start, self.writer.fields
        require(
            not position or self._tuning.rate == stored["core:sample_rate"],
            "the stream's sample rate changed, and a SigMF recording can have only one",
        )
        stored["core:sample_rate"] = self._tuning.rate
        if piece.broken:
            self._capture_start, self._dated = position, False
            self._lost = 0 if piece.lost is None else self._lost + piece.lost
            if self._burst[START] < position < self._burst[START] + self._burst[COUNT]:
                self._burst[COUNT] = position - self._burst[START]
        self._describe_capture({metadata.BREAK: True} if piece.lost is None and position else {})
        date = next((keys.tagged_date(each) for each in piece.tags if each.key == keys.TIME), None)
        if date and not self._dated:
            # A date needs a capture that begins at its sample. The index shows readers that this is no break.
            index = {_INDEX: position + self._lost} if position > self._capture_start else {}
            self._capture_start, self._dated = position, True
            self._describe_capture({_DATE: date, **index})

    def _note(self, each: Tag) -> None:
        if each.key == keys.BURST:
            entry = metadata.burst_annotation(bursts_in([each])[0], self._plan, self._origin_frequency)
            self._burst = self.writer.annotate(entry)
        elif each.key == keys.CONDITION:
            self._burst["fhadv:condition"] = each.python
        elif each.key == keys.METHOD:
            begins_burst = self._burst[COUNT] and self._burst[START] == each.offset
            (self._burst if begins_burst else self.writer.annotate({START: each.offset}))["fhadv:method"] = each.python
        elif each.key == keys.SKIPPED:
            skipped = {"core:label": "attack skipped", metadata.SKIPPED: True}
            self.writer.annotate({START: each.offset, COUNT: each.python, **skipped})
        elif each.key == keys.ANNOTATION:
            self.writer.annotate(json.loads(each.python) | {START: each.offset})
        elif each.key == keys.RADIO and (radio := {"fhadv:radio": each.python}) != self._radio:
            self._radio, self._capture_start = radio, each.offset
            self._describe_capture({})
            if device := each.python.get("device"):
                self.writer.fields["core:hw"] = device

    def add_verdict(self, message: Any) -> None:
        verdict = from_pmt(message)
        label, name = verdict["label"], verdict.get("name") or f"class {verdict['label']}"
        is_hop_class = label is not None and self._plan.labels[label : label + 1] == (name,)
        with self._lock:
            edges = metadata.band_edges(self._plan if is_hop_class else None, label, self._origin_frequency)
            verdict["sample_start"] += self._stream_start
            self.writer.annotate(metadata.verdict_annotation(verdict, "classifier block", name, edges))

    def add_metadata(self, message: Any) -> None:
        fields = from_pmt(message)
        with self._lock:
            if START in fields:
                self.writer.annotate(fields | {START: self._stream_start + fields[START]})
            else:
                ours = all(key.startswith("fhadv:") for key in fields)
                require(ours, f"the metadata port takes only fhadv: fields, or an annotation with {START}")
                self.writer.fields |= fields

    def salvage(self) -> None:
        with self._lock:
            if self._writer:
                self._writer.save()

    def close(self) -> None:
        """Mark the recording as whole."""
        with self._lock:
            self.writer.close()
