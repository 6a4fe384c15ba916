"""The stateful interface through which blocks and commands attack a stream."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from gr_fhadv.models.adapter import evaluating
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.power import FEWEST_SAMPLES, POWER_SPAN, checked_power
from gr_fhadv.waveform.stream import Burst, BurstIndex, SampleBuffer, join

_STEADY = 0.1  # by this share, the power of a few dozen symbols varies with the data


@dataclass
class Tally:
    """Energy added so far, and the signal energy that it is measured against.

    methods: with `prepared`, how many bursts each method served. uncovered: why the first went to `generator`.
    """

    energy: float = 0.0
    reference: float = 0.0
    power_known: bool = False  # else the reference is the input's own power, noise included
    methods: Counter[str] = field(default_factory=Counter)
    uncovered: str = ""

    def add(self, other: "Tally") -> None:
        self.energy += other.energy
        self.reference += other.reference
        self.power_known |= other.power_known
        self.methods += other.methods
        self.uncovered = self.uncovered or other.uncovered

    @property
    def psr_db(self) -> float | None:
        return 10 * math.log10(self.energy / self.reference) if self.energy and self.reference else None


@contextmanager
def _with_gradients(model: Model) -> Iterator[None]:
    with torch.inference_mode(False), torch.enable_grad(), evaluating(model):
        yield


class StreamAttack:
    """In all, as many samples out as in, at most `latency_samples` behind, however they are chunked.

    `enabled` and `psr_db` may change at any time, and hold from the next chunk on. Set `had_bursts` if the stream
    goes on from one that told its bursts.
    """

    over_air = False
    chunk: int
    latency_samples: int
    look_ahead = look_back = 0

    def __init__(self, model: Model, psr_db: float) -> None:
        self.model, self.psr_db = model, psr_db
        self.enabled, self.had_bursts = True, False
        self.tally = Tally()
        self.input, self.bursts = SampleBuffer(), BurstIndex()
        self._position = 0
        self._checked: dict[Burst, Burst] = {}
        self._confirmed = 0.0, 0.0  # a stated power, and the total power of the samples that bore it out
        self._methods: list[tuple[int, str]] = []

    def model_ready(self) -> AbstractContextManager[None]:
        """In which the model runs: in evaluation mode and with gradients, whatever the caller has set."""
        return _with_gradients(self.model)

    def warm_up(self) -> None:
        """Do ahead whatever would make the first chunks slow."""

    def note_method(self, position: int, method: str) -> None:
        self._methods.append((position, method))
        self.tally.methods[method] += 1

    def take_methods(self) -> list[tuple[int, str]]:
        """With `prepared`: the start of each burst begun since the last call, and the method that serves it."""
        taken, self._methods = self._methods, []
        return taken

    def _true_power(self, stated: float, samples: Samples) -> float:
        """`checked_power`, which is slow, unless the same power was confirmed on samples that were as strong."""
        total = float(np.vdot(samples, samples).real) / len(samples)
        if stated == self._confirmed[0] and math.isclose(total, self._confirmed[1], rel_tol=_STEADY):
            return stated
        power = checked_power(stated, samples)
        self._confirmed = (stated, total) if power == stated else self._confirmed
        return power

    def bursts_between(self, start: int, stop: int) -> list[Burst]:
        """The bursts there, with any stated power that their samples contradict put right."""
        stop, earlier, found = min(stop, self.input.stop), self._checked, []
        self._checked = {}
        for burst in self.bursts.overlapping(start, stop):
            first = max(burst.start, start)
            last = min(burst.stop, stop, first + POWER_SPAN)
            if burst in earlier:
                self._checked[burst] = earlier[burst]
            elif burst.power and last - first >= FEWEST_SAMPLES:
                self._checked[burst] = replace(burst, power=self._true_power(burst.power, self.input.read(first, last)))
            found.append(self._checked.get(burst, burst))
        return found

    def perturbed(self, start: int) -> Samples:
        """The output for the chunk at `start`."""
        raise NotImplementedError

    def perturbed_chunks(self, start: int, ready: int) -> Samples:
        """The output for one or more of the `ready` chunks from `start`, the same as `perturbed` gives in turn."""
        return self.perturbed(start)

    def process(self, samples: Samples, bursts: Iterable[Burst] = ()) -> Samples:
        """`bursts` tell the truth, each no later than with its first sample. Without them, the attack evades
        the class that the model gives wherever the presence detector finds a signal."""
        self.input.append(samples)
        self.bursts.extend(bursts)
        return self._work(self.input.stop - self.chunk - self.look_ahead + 1)

    def flush(self) -> Samples:
        return self._work(self.input.stop)

    def _work(self, before: int) -> Samples:
        if self._position >= before:
            return join([])
        parts = []
        with self.model_ready():
            while self._position < before:
                parts.append(self.perturbed_chunks(self._position, math.ceil((before - self._position) / self.chunk)))
                self._position += math.ceil(len(parts[-1]) / self.chunk) * self.chunk
                self.input.drop_before(self._position - self.look_back)
                self.bursts.drop_before(self._position - self.look_back)
        return join(parts)
