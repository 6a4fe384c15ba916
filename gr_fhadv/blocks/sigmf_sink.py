"""Records a stream as SigMF, with tags and verdicts as captures and annotations."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gr_fhadv.blocks.support.base import Block, Worker
from gr_fhadv.blocks.support.buffers import Items
from gr_fhadv.blocks.support.failure import tell_loss
from gr_fhadv.blocks.support.scribe import Scribe
from gr_fhadv.blocks.support.tags import Tag
from gr_fhadv.blocks.support.tuning import Tuning
from gr_fhadv.errors import require
from gr_fhadv.files import Claim
from gr_fhadv.recording.containers import pair_of
from gr_fhadv.recording.datatypes import Datatype
from gr_fhadv.recording.writer import RecordingWriter
from gr_fhadv.waveform.choice import choose_plan
from gr_fhadv.waveform.plan import HopPlan


class _Recording(Worker):
    def __init__(self, scribe: Scribe, claim: Claim) -> None:
        Worker.__init__(self, "sigmf_sink", np.complex64)
        self._scribe, self.claim = scribe, claim

    def reset(self) -> None:
        self._scribe.begin_stream()

    def take(self, items: Items, start: int, tags: list[Tag]) -> None:
        self._scribe.write(items, start, tags)

    def stopping(self) -> None:
        if self.flowgraph_failed:
            self._scribe.salvage()
            return
        self._scribe.close()
        if clipped := self._scribe.writer.clipped:
            tell_loss(self.title, f"{clipped} values were clipped; lower the level or record cf32_le")


class _Noting(Worker):
    """Messages have a worker of their own, since they may go on after the stream has ended."""

    def __init__(self, scribe: Scribe | None) -> None:
        Worker.__init__(self, "sigmf_sink")
        self._scribe = scribe
        self.accept("verdicts", self._handler(Scribe.add_verdict))
        self.accept("metadata", self._handler(Scribe.add_metadata))

    def _handler(self, note: Callable[[Scribe, Any], None]) -> Callable[[Any], None]:
        return lambda message: note(self._scribe, message) if self._scribe else None

    def stopping(self) -> None:
        if self._scribe:
            self._scribe.salvage()


class sigmf_sink(Block):
    """Records a stream as SigMF. The "verdicts" port takes classifiers' messages, and "metadata" an attacker's.

    path: the base name; None records nothing. force: whether an existing recording may be replaced.
    sample_rate (samples a second), frequency (Hz), origin (Hz from that to the plan's 0 Hz): None follows the
    stream's tags. datatype: any complex SigMF datatype. plan: names the bursts' classes; None is the paper's.
    """

    def __init__(
        self,
        path: str | Path | None,
        sample_rate: float | None = None,
        frequency: float | None = None,
        origin: float | None = None,
        datatype: str = "cf32_le",
        force: bool = False,
        plan: HopPlan | str | None = None,
    ) -> None:
        hop_plan, scribe = choose_plan(plan), None
        Block.__init__(self, "sigmf_sink", np.complex64)
        if path is None:
            self.discard()
        else:
            require(Path(path).name, "sigmf_sink needs the base name of a recording")
            Datatype.parse(datatype)
            claim = Claim(pair_of(path), [plan], force)
            tuning = Tuning("sigmf_sink", hop_plan.sample_rate, sample_rate, origin, frequency)

            def open_writer() -> RecordingWriter:
                claim.check()
                fields = {"fhadv:plan": hop_plan.to_dict()} if plan else {}
                return RecordingWriter(path, tuning.rate, datatype, fields=fields, force=force)

            scribe = Scribe(open_writer, hop_plan, tuning)
            self.install(_Recording(scribe, claim))
        self._noting = _Noting(scribe)
        self.listen("verdicts", self._noting)
        self.listen("metadata", self._noting)
