"""Clean, control and attacked bursts in one transmission, so that one capture compares them all."""

from dataclasses import replace

import torch
from torch import Tensor

from gr_fhadv.attacks.air.limits import Limits
from gr_fhadv.attacks.air.scene import Scene
from gr_fhadv.attacks.air.stream import Shaper
from gr_fhadv.errors import FhadvError
from gr_fhadv.models.classifier import NO_SIGNAL
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

CONDITIONS = ("clean", "noise", "decoy", "attacked")


def condition_of(burst: Burst, plan: HopPlan) -> str:
    """Conditions take turns, and slip after each round of classes so that every class meets them all."""
    if burst.sequence is None:
        raise FhadvError("interleaving needs numbered bursts, as `fhadv generate` and fh_source make them")
    turn, place = divmod(burst.sequence, len(plan.classes))
    if burst.pattern is not None:  # patterns take turns too, so slip again, or each would meet one condition only
        turn += turn // len(CONDITIONS)
    return CONDITIONS[(turn + place) % len(CONDITIONS)]


class Interleaver:
    """`shapers`: one for each condition that is to be shaped here."""

    def __init__(self, shapers: dict[str, Shaper]) -> None:
        self._shapers, self.context = shapers, max(shaper.context for shaper in shapers.values())

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        cells, step = torch.zeros_like(scene.cells), limits.grid.step
        starts = (scene.first + torch.arange(len(cells), device=cells.device)) * step
        for condition, shaper in self._shapers.items():
            frames = torch.zeros_like(starts, dtype=torch.bool)
            for burst in scene.bursts:
                if condition_of(burst, limits.grid.plan) == condition:
                    frames |= (starts - step >= burst.start) & (starts + step <= burst.stop)
            if frames.any():
                blocks = frames[:-1] | frames[1:]
                part = replace(
                    scene,
                    open=scene.open & frames[:, None],
                    signal=scene.signal * blocks[:, None],
                    labels=torch.where(blocks, scene.labels, NO_SIGNAL),
                )
                cells += shaper.shape(part, settled * frames[: len(settled), None], limits) * frames[:, None]
        return cells
