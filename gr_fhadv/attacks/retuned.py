"""Attacking a stream at another rate or tuning than the model's."""

import math
from collections.abc import Iterable

import numpy as np

from gr_fhadv.attacks.settings import StreamSettings
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.convert import Converter, check_bands_fit
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, BurstIndex, SampleBuffer, join


class RetunedAttack:
    """Only the perturbation is converted back, so the user's own samples pass through no filter."""

    def __init__(
        self, settings: StreamSettings, model: Model, plan: HopPlan, rate: float, origin: float, subject: str
    ) -> None:
        in_the_air = settings.over_air
        own_rate = plan.sample_rate if in_the_air else model.sample_rate or rate
        self._there, self._back = Converter(rate, own_rate, -origin), Converter(own_rate, rate, origin)
        self.direct = self._there.ratio == 1 and not origin
        if self._there.ratio != 1:
            settings = settings.for_conversion()
        self.stream = settings.open(model, plan)
        check_bands_fit(plan if in_the_air else model.plan, rate, origin, subject)
        self.latency = self.stream.latency_samples / own_rate
        self._original, self._converted = SampleBuffer(), SampleBuffer()
        self._attacked = self._sent = 0
        self._given = BurstIndex()  # until their samples have been sent

    def take_methods(self) -> list[tuple[int, str]]:
        """`StreamAttack.take_methods`, at the positions of the stream as it was given."""
        if self.direct:
            return self.stream.take_methods()
        taken, ratio = [], self._there.ratio
        for moved, method in self.stream.take_methods():
            near = self._given.overlapping(math.floor((moved - 1) / ratio), math.ceil((moved + 1) / ratio))
            starts = (burst.start for burst in near if burst.resampled(ratio).start == moved)
            taken.append((next(starts, round(moved / ratio)), method))
        self._given.drop_before(self._sent)
        return taken

    def process(self, samples: Samples, bursts: Iterable[Burst] = ()) -> Samples:
        if self.direct:
            return self.stream.process(samples, bursts)
        self._original.append(samples)
        bursts = list(bursts)
        self._given.extend(bursts)
        moved = [burst.resampled(self._there.ratio) for burst in bursts]
        return self._added(self._back.process(self._perturbation(self._there.process(samples), moved)))

    def flush(self) -> Samples:
        if self.direct:
            return self.stream.flush()
        rest = join([self._perturbation(self._there.flush(), []), self._less_clean(self.stream.flush())])
        return self._added(join([self._back.process(rest), self._back.flush()]))

    def _perturbation(self, converted: Samples, bursts: list[Burst]) -> Samples:
        self._converted.append(converted)
        return self._less_clean(self.stream.process(converted, bursts))

    def _less_clean(self, attacked: Samples) -> Samples:
        start, self._attacked = self._attacked, self._attacked + len(attacked)
        with np.errstate(invalid="ignore"):
            delta = np.nan_to_num(attacked - self._converted.read(start, self._attacked), copy=False)
        self._converted.drop_before(self._attacked)
        return delta

    def _added(self, delta: Samples) -> Samples:
        start, self._sent = self._sent, min(self._sent + len(delta), self._original.stop)
        original = self._original.read(start, self._sent)
        allowed = original != 0  # the filter rings on into gaps, which must stay silent
        self._original.drop_before(self._sent)
        return np.asarray(original + delta[: len(original)] * allowed)
