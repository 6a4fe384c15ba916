"""Running a stage that needs one rate and tuning on a stream that has another."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.modulation import Samples

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Finding = TypeVar("Finding", bound="DataclassInstance")


class Finder(Protocol[Finding]):
    """A stage whose findings have `sample_start` and `sample_count`: verdicts, packets or hops."""

    def process(self, samples: Samples) -> list[Finding]: ...
    def flush(self) -> list[Finding]: ...


class Retuned(Generic[Finding]):
    """A stream at `rate` in, the stage's findings out, with positions in the stream's own samples.

    stage_rate: what the stage needs, in samples a second. origin: Hz from the stream's centre to the stage's 0 Hz.
    first: the position of the stream's first sample.
    """

    def __init__(self, stage: Finder[Finding], rate: float, stage_rate: float, origin: float, first: int = 0) -> None:
        self.stage, self._converter = stage, Converter(rate, stage_rate, -origin)
        self._first, self._count = first, 0

    def retune(self, origin: float) -> None:
        self._converter.retune(-origin)

    def process(self, samples: Samples) -> list[Finding]:
        self._count += len(samples)
        return self._moved(self.stage.process(self._converter.process(samples)))

    def flush(self) -> list[Finding]:
        return self._moved(self.stage.process(self._converter.flush()) + self.stage.flush())

    def _moved(self, findings: Iterable[Any]) -> list[Finding]:
        moved = []
        for finding in findings:
            start, count = self._converter.before(finding.sample_start, finding.sample_count)
            count = min(count, self._count - start)
            moved.append(replace(finding, sample_start=self._first + start, sample_count=count))
        return moved
