"""A stream in, a verdict for each window out."""

from typing import Any

import numpy as np

from gr_fhadv.blocks.support.base import BUFFER, Block
from gr_fhadv.blocks.support.stretches import StretchWorker
from gr_fhadv.blocks.support.tags import Tag, from_pmt
from gr_fhadv.compute import use_threads
from gr_fhadv.files import Claim, reference_files
from gr_fhadv.models.base import Model
from gr_fhadv.models.classifier import StreamClassifier
from gr_fhadv.models.plans import plan_for
from gr_fhadv.models.store import load_model
from gr_fhadv.models.verdict import Verdict
from gr_fhadv.waveform.convert import classes_held
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.retuned import Retuned


class _Classifying(StretchWorker):
    skipping_means = "got no verdict"
    keeps_samples = False

    def __init__(
        self, model: Model, rate: float | None, origin: float | None, live: bool, detect: bool, threads: int
    ) -> None:
        self.usual_rate = model.sample_rate or rate or plan_for(model).sample_rate
        StretchWorker.__init__(self, "classifier", rate, origin, live, usual_rate=self.usual_rate)
        self._model, self._detect, self._threads = model, detect, threads
        self.offset_hz = 0.0
        # Large batches are faster, but a live block must notice soon that it is behind. It works on the buffer
        # itself, so upstream needs more room to fill meanwhile.
        self.most_input, self.input_buffer = (3 * BUFFER // 2, 3 * BUFFER) if live else (3 * BUFFER, 5 * BUFFER)
        self._publish = self.offer("verdicts")
        self.accept("offset", self._hear_offset)

    def _hear_offset(self, message: Any) -> None:
        value = from_pmt(message)
        self.offset_hz = float(value["offset_hz"] if isinstance(value, dict) else value)

    def starting(self) -> None:
        use_threads(self._threads)

    def begin(self) -> None:
        plan, own_rate = self._model.plan, self._model.sample_rate or self.rate
        classes = classes_held(plan, self.rate, self.origin, "the stream") if plan else ()
        classifier = StreamClassifier(self._model, self._detect, classes)
        self._retuned = Retuned(classifier, self.rate, own_rate, self.origin, self.stretch_start or 0)

    def feed(self, samples: Samples, tags: list[Tag]) -> None:
        self._retuned.retune(self.origin + self.offset_hz)
        self._announce(self._retuned.process(samples))

    def end(self) -> None:
        self._announce(self._retuned.flush())

    def _announce(self, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            name = None if verdict.label is None else self._model.labels[verdict.label]
            self._publish(verdict.to_json() | {"name": name})


class classifier(Block):
    """A complex stream in; for each window, a message on "verdicts" with the fields of `Verdict` and the class's name.

    model: a shipped one's name, a file, file.py:function or a torch module.
    sample_rate (samples a second), origin (Hz from the centre to the plan's 0 Hz): of the stream. None follows its
    tags, and a value overrules them. A stream that holds only some of the plan's bands gets only their classes.
    detect: False gives every window a class, even noise and foreign signals.
    offset_hz: a carrier error to take out; the "offset" port takes it from fh_receiver's packets.
    live: skip and count what there is no time for, rather than wait. threads: 0 leaves torch's choice.
    """

    def __init__(
        self,
        model: Any = "compact",
        sample_rate: float | None = None,
        origin: float | None = None,
        offset_hz: float = 0.0,
        live: bool = False,
        detect: bool = True,
        device: str = "cpu",
        threads: int = 0,
    ) -> None:
        self.model = load_model(model, device)
        self._classifying = _Classifying(self.model, sample_rate or None, origin, live, detect, threads)
        self._classifying.claim = Claim(reads=reference_files(model))
        self.latency = self.model.presence_span / self._classifying.usual_rate
        self.set_offset_hz(offset_hz)
        Block.__init__(self, "classifier", np.complex64)
        self.install(self._classifying, outputs=("verdicts",))
        self.listen("offset", self._classifying)

    @property
    def skipped(self) -> int:
        return self._classifying.skipped

    def set_offset_hz(self, offset_hz: float) -> None:
        self._classifying.offset_hz = offset_hz
