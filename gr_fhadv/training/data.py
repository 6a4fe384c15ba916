"""Where training windows come from: the generator, the paper's dataset, or labelled captures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.windows import Windows, WindowSet

_ENDLESS = 1 << 40


@lru_cache(maxsize=2)
def _order(size: int, seed: int, turn: int) -> NDArray[np.int64]:
    return np.random.default_rng((seed, turn)).permutation(size)


@dataclass(frozen=True)
class TrainingData:
    train: Windows
    validation: Windows
    description: str

    def shuffled(self, draws: Sequence[int], seed: int) -> Sequence[int]:
        """The training windows for these draw numbers: each pass over a finite set has a new order."""
        size = len(self.train)
        if size >= _ENDLESS:
            return draws
        return [int(_order(size, seed, draw // size)[draw % size]) for draw in draws]


def generated_data(plan: HopPlan, seed: int = 0, validation: int = 512, length: int = 0) -> TrainingData:
    """Varied transmitters through rough channels. No training window is ever used twice."""
    per_class = math.ceil(validation / len(plan.classes))
    return TrainingData(
        WindowSet(plan, (math.nan,), _ENDLESS, seed, varied=True, first=per_class, length=length),
        WindowSet(plan, (math.nan,), per_class, seed, varied=True, length=length),
        "generated, varied signals at -22 to 60 dB SNR",
    )


def paper_data(plan: HopPlan, seed: int = 0) -> TrainingData:
    """The windows that `fhadv dataset` writes, drawn from their seeds."""
    parts = (WindowSet.paper("train", plan, seed), WindowSet.paper("validation", plan, seed))
    return TrainingData(*parts, "the paper's dataset")
