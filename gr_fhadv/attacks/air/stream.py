"""Attacks on a stream that must survive a channel: in band, sparing the link, within limits."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import Limits, block_power
from gr_fhadv.attacks.air.scene import Scene, describe_scene
from gr_fhadv.attacks.problem import AttackResult, Problem, mean_logits
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB, OVER_AIR_PEAK
from gr_fhadv.attacks.stream import StreamAttack
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.models.plans import plan_for, shares_classes
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, whole

_CHUNK_WINDOWS = 12


class Shaper(Protocol):
    """Chooses a perturbation's cells. `context` is how many windows it must see on either side."""

    context: int

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        """complex [frames, width]; the first frames were already sent, as `settled`."""
        ...


class OverAirStream(StreamAttack):
    """Cells are chosen a chunk at a time, with the stream on both sides in view."""

    over_air = True

    def __init__(
        self, shaper: Shaper, model: Model, plan: HopPlan, psr_db: float | None = None, peak: float = OVER_AIR_PEAK
    ) -> None:
        require(
            model.sample_rate in (None, plan.sample_rate),
            f"over the air, model {model.name} ({model.sample_rate} S/s) needs a hop plan at its own rate, "
            f"not {plan.sample_rate:g} S/s",
        )
        require(peak > 0, "the peak limit must be above 0")
        super().__init__(model, DEFAULT_PSR_DB if psr_db is None else psr_db)
        self._shaper, self._peak = shaper, peak
        self._grid = grid = CellGrid(plan, model.device)
        window = grid.window_frames * math.ceil(model.window / plan.window)
        self._context, self._frames = shaper.context * window, _CHUNK_WINDOWS * window
        self.chunk = self._frames * grid.step
        self.look_ahead = self.look_back = self._context * grid.step
        self.latency_samples = self.chunk + self.look_ahead
        self._settled = torch.zeros(self._context + 1, grid.width, dtype=torch.complex64, device=model.device)

    def perturbed(self, start: int) -> Samples:
        grid, context, frames = self._grid, self._context, self._frames
        count = min(self.chunk, self.input.stop - start)
        if not self.enabled and not self._settled[-1].any():
            self._settled = torch.zeros_like(self._settled)
            return self.input.read(start, start + count)
        span = start - self.look_back, start + self.chunk + self.look_ahead
        blocks = torch.from_numpy(self.input.read(*span)).to(self.model.device).view(-1, grid.step)
        known = [burst for burst in self.bursts.overlapping(*span) if burst.start < self.input.stop]
        scene = describe_scene(self.model, grid, blocks, span[0] // grid.step, known)
        limits = Limits(grid, self.psr_db, self._peak)
        cells = torch.zeros_like(scene.picture, dtype=torch.complex64)
        if self.enabled and scene.open[context + 1 : context + frames].any():
            cells = self._shaper.shape(scene, self._settled, limits).detach()
        cells[: context + 1] = self._settled
        self._settled = cells[frames : frames + context + 1]
        edges, own = slice(context, context + frames + 1), slice(context, context + frames)
        delta = grid.synthesise(cells[edges], scene.classes[edges], scene.first + context)
        limits.apply(delta, scene.signal[own])
        self.tally.energy += float(block_power(delta).sum()) * grid.step
        self.tally.reference += float(scene.signal[own, 0].sum()) * grid.step
        self.tally.power_known |= any(burst.power for burst in known)
        return np.asarray(delta.add_(blocks[own]).flatten()[:count].cpu().numpy())


def attack_rows(
    shaper_for: Callable[[Model, HopPlan, int | None], Shaper], problem: Problem, step_cap: int
) -> AttackResult:
    """An over-the-air attack on rows, each taken as one whole burst. Success is judged without a channel."""
    require(problem.mask is None, "over the air there is no mask; silent samples stay silent by themselves")
    model, plan, rows = problem.model, plan_for(problem.model), []
    for index, row in enumerate(problem.iq.cpu().numpy()):
        target = None if problem.goal.targets is None else int(problem.goal.targets[index])
        stream = OverAirStream(shaper_for(model, plan, target), model, plan, problem.psr_db)
        label, power = int(problem.goal.labels[index]), float(problem.reference[index]) / len(row)
        bursts = [Burst(0, len(row), label, power)] if shares_classes(model, plan) else []
        rows.append(whole(stream, row, bursts))
    iq = torch.from_numpy(np.stack(rows)).to(problem.iq.device)
    steps = torch.full_like(problem.goal.labels, step_cap)
    spent = block_power(iq - problem.iq).double() * iq.shape[1]
    return problem.result(iq, mean_logits(model, iq), spent, steps, steps < 0)
