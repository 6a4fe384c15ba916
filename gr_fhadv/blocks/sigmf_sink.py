"""Records a stream as SigMF, with tags and verdicts as captures and annotations."""

import json
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.blocks.support import tags as keys
from gr_fhadv.blocks.support.base import Block, Worker, files_being_replayed
from gr_fhadv.blocks.support.failure import Salvageable, tell, to_salvage
from gr_fhadv.blocks.support.tags import Tag, bursts_in, from_pmt
from gr_fhadv.errors import require
from gr_fhadv.files import check_writable
from gr_fhadv.recording import metadata
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.metadata import COUNT, START, Fields
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.plan import HopPlan


class _Scribe(Salvageable):
    """Turns what the stream's thread and the messages' thread bring into one recording."""

    def __init__(
        self, open_writer: Callable[[], RecordingWriter], plan: HopPlan, frequency: float, origin: float | None
    ) -> None:
        self._open_writer, self._plan = open_writer, plan
        self._writer: RecordingWriter | None = None
        self._frequency, self._origin = frequency, origin
        self._lock = threading.RLock()
        self._burst: Fields = {START: 0, COUNT: 0}
        self._lost = 0
        to_salvage.add(self)

    @property
    def writer(self) -> RecordingWriter:
        """Files are made only once the flowgraph runs, so that a flowgraph that fails to build replaces none."""
        with self._lock:
            if self._writer is None:
                self._writer = self._open_writer()
                self._begin_capture(0, {})
            return self._writer

    @property
    def _origin_frequency(self) -> float:
        return self._frequency + (self._origin or 0)

    def _begin_capture(self, offset: int, fields: Fields) -> None:
        known = {} if self._origin is None else {metadata.ORIGIN: self._origin_frequency}
        counted = {"core:global_index": offset + self._lost} if self._lost else {}
        self.writer.capture({START: offset, "core:frequency": self._frequency, **known, **counted, **fields})
        if self._burst[START] < offset < self._burst[START] + self._burst[COUNT]:
            self._burst[COUNT] = offset - self._burst[START]

    def _note_break(self, each: Tag) -> None:
        fields = {}
        if each.key == keys.RATE:
            require(
                not each.offset or each.python == self.writer.fields["core:sample_rate"],
                "the stream's sample rate changed, and a SigMF recording can have only one",
            )
            self.writer.fields["core:sample_rate"] = float(each.python)
        elif each.key == keys.FREQUENCY:
            self._frequency = float(each.python)
        elif each.key == keys.ORIGIN:
            self._origin = float(each.python)
        elif each.key == keys.TIME:
            fields["core:datetime"] = keys.tagged_time(each)
        self._lost += each.python["lost"] if each.key == keys.GAP else 0
        # Where no index, time or frequency shows the break, this does.
        self._begin_capture(each.offset, fields | ({metadata.BREAK: True} if each.offset else {}))

    def write(self, samples: NDArray[Any], tags: list[Tag]) -> None:
        with self._lock:
            for each in sorted(tags, key=lambda t: (t.offset, t.key not in keys.BREAKS, t.key != keys.BURST)):
                if each.key in keys.BREAKS:
                    self._note_break(each)
                elif each.key == keys.BURST:
                    entry = metadata.burst_annotation(bursts_in([each])[0], self._plan, self._origin_frequency)
                    self._burst = self.writer.annotate(entry)
                elif each.key == keys.CONDITION:
                    self._burst["fhadv:condition"] = each.python
                elif each.key == keys.SKIPPED:
                    skipped = {"core:label": "attack skipped", metadata.SKIPPED: True}
                    self.writer.annotate({START: each.offset, COUNT: each.python, **skipped})
                elif each.key == keys.ANNOTATION:
                    self.writer.annotate(json.loads(each.python) | {START: each.offset})
            self.writer.write(samples)

    def add_verdict(self, message: Any) -> None:
        verdict = from_pmt(message)
        ours = len(verdict["probabilities"]) == len(self._plan.classes)
        label = verdict["label"]
        name = self._plan.labels[label] if ours and label is not None else f"class {label}"
        with self._lock:
            edges = metadata.band_edges(self._plan if ours else None, label, self._origin_frequency)
            self.writer.annotate(metadata.verdict_annotation(verdict, "classifier block", name, edges))

    def add_fields(self, message: Any) -> None:
        fields = from_pmt(message)
        require(all(key.startswith("fhadv:") for key in fields), "the metadata port takes only fhadv: fields")
        with self._lock:
            self.writer.fields |= fields

    def salvage(self) -> None:
        with self._lock:
            self.writer.save()


class _Recording(Worker):
    def __init__(self, scribe: _Scribe) -> None:
        Worker.__init__(self, "sigmf_sink", np.complex64)
        self._scribe = scribe

    def take(self, items: NDArray[Any], start: int, tags: list[Tag]) -> None:
        self._scribe.write(items, tags)

    def stopping(self) -> None:
        self._scribe.salvage()
        if clipped := self._scribe.writer.clipped:
            tell(f"sigmf_sink: {clipped} values were clipped; lower the level or record cf32_le")


class _Noting(Worker):
    """Each port needs a block of its own: a block stops listening as soon as any one of its inputs ends."""

    def __init__(self, scribe: _Scribe | None, port: str, note: Callable[[_Scribe, Any], None]) -> None:
        Worker.__init__(self, "sigmf_sink")
        self._scribe = scribe
        self.accept(port, lambda message: note(scribe, message) if scribe else None)

    def stopping(self) -> None:
        if self._scribe:
            self._scribe.salvage()


class sigmf_sink(Block):
    """`path` is a base name; None records nothing. Existing files are replaced only with `force`.

    sample_rate, frequency (Hz), origin (Hz from it to the plan's 0 Hz): unless the stream's tags say.
    The "verdicts" port takes a classifier's messages, and "metadata" an attacker's.
    """

    def __init__(
        self,
        path: str | Path | None,
        sample_rate: float | None = None,
        frequency: float = 0.0,
        origin: float | None = None,
        datatype: str = "cf32_le",
        force: bool = False,
        plan: HopPlan | str | None = None,
    ) -> None:
        hop_plan, scribe = HopPlan.load(plan), None
        if path is not None:
            fields = {"fhadv:plan": hop_plan.to_dict()} if plan else {}
            rate = sample_rate or hop_plan.sample_rate
            require(Path(path).name, "sigmf_sink needs the base name of a recording")
            Datatype.parse(datatype)
            check_writable(pair_of(path), force)
            opener = partial(RecordingWriter, path, rate, datatype, fields=fields, force=force)
            scribe = _Scribe(lambda: opener(inputs=files_being_replayed()), hop_plan, frequency, origin)
        Block.__init__(self, "sigmf_sink", np.complex64)
        if scribe:
            self.install(_Recording(scribe))
        else:
            self.discard()
        ports = {"verdicts": _Scribe.add_verdict, "metadata": _Scribe.add_fields}
        self._noting = {port: _Noting(scribe, port, note) for port, note in ports.items()}
        for port, worker in self._noting.items():
            self.listen(port, worker)
