"""Attacks on a stream that must survive a channel: in band, sparing the link, within limits."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from gr_fhadv.attacks.air.cells import CellGrid
from gr_fhadv.attacks.air.limits import Limits, block_power
from gr_fhadv.attacks.air.optimiser import Optimiser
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

    context: float

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        """complex [frames, width]; the first frames were already sent, as `settled`."""
        ...


class OverAirStream(StreamAttack):
    """Cells are chosen `chunk_windows` at a time, with `context` windows (by default the shaper's) on both sides."""

    over_air = True

    def __init__(
        self,
        shaper: Shaper | None,
        model: Model,
        plan: HopPlan,
        psr_db: float | None = None,
        peak: float = OVER_AIR_PEAK,
        chunk_windows: int = _CHUNK_WINDOWS,
        context: float | None = None,
    ) -> None:
        require(
            model.sample_rate in (None, plan.sample_rate),
            f"over the air, model {model.name} ({model.sample_rate} S/s) needs a hop plan at its own rate, "
            f"not {plan.sample_rate:g} S/s",
        )
        require(peak > 0, "the peak limit must be above 0")
        super().__init__(model, DEFAULT_PSR_DB if psr_db is None else psr_db)
        self._shaper, self._peak = shaper, peak
        self.grid = grid = CellGrid(plan, model.device)
        window = grid.window_frames * math.ceil(model.window / plan.window)
        around = window * (shaper.context if context is None and shaper else context or 0)
        self._before, self._frames = math.ceil(around), chunk_windows * window
        self.chunk = self._frames * grid.step
        self.look_back, self.look_ahead = self._before * grid.step, math.floor(around) * grid.step
        self.latency_samples = self.chunk + self.look_ahead
        self._nothing = torch.zeros(self._before + 1, grid.width, dtype=torch.complex64, device=model.device)
        self._settled = self._nothing  # the cells already sent, up to the frame at which the next chunk begins

    def blocks(self, start: int, stop: int) -> Tensor:
        """The input as complex [n, step]."""
        return torch.from_numpy(self.input.read(start, stop)).to(self.grid.device).view(-1, self.grid.step)

    @property
    def limits(self) -> Limits:
        return Limits(self.grid, self.psr_db, self._peak)

    def cells(self, scene: Scene) -> Tensor:
        assert self._shaper
        return self._shaper.shape(scene, self._settled, self.limits).detach()

    def shaped(self, start: int, bursts: list[Burst]) -> tuple[Tensor, Tensor]:
        """The chunk's perturbation before the limits, complex [n, step], and its `Scene.signal`."""
        before, frames, first = self._before, self._frames, start // self.grid.step
        blocks = self.blocks(start - self.look_back, start + self.chunk + self.look_ahead)
        scene = describe_scene(self.model, self.grid, blocks, first - before, bursts)
        shapes = self.enabled and scene.open[before + 1 : before + frames].any()
        cells = self.cells(scene) if shapes else torch.zeros_like(scene.cells)
        cells[: before + 1] = self._settled * scene.open[: before + 1]
        self._settled = cells[frames : frames + before + 1]
        edges = slice(before, before + frames + 1)
        return self.grid.synthesise(cells[edges], scene.classes[edges], first), scene.signal[before : before + frames]

    def limited(self, delta: Tensor, blocks: Tensor, signal: Tensor, start: int, bursts: list[Burst]) -> Samples:
        """The output from `start` on: the input's `blocks`, with `delta` held to the limits."""
        self.tally.energy += self.limits.add(delta, blocks, signal)
        self.tally.reference += float(signal[:, 0].sum()) * self.grid.step
        self.tally.power_known |= any(burst.power for burst in bursts)
        return np.asarray(delta.flatten()[: self.input.stop - start].cpu().numpy())

    def perturbed(self, start: int) -> Samples:
        if not self.enabled and not self._settled[-1].any():  # else one more chunk fades the perturbation out
            self._settled = self._nothing
            return self.input.read(start, min(start + self.chunk, self.input.stop))
        bursts = self.bursts_between(start - self.look_back, start + self.chunk + self.look_ahead)
        delta, signal = self.shaped(start, bursts)
        return self.limited(delta, self.blocks(start, start + self.chunk), signal, start, bursts)


def attack_rows(shaper_for: Callable[[Model, HopPlan, int | None], Shaper], problem: Problem) -> AttackResult:
    """An over-the-air attack on rows, each taken as one whole burst. Success is judged without a channel."""
    require(problem.mask is None, "over the air there is no mask; silent samples stay silent by themselves")
    model, plan, rows = problem.model, plan_for(problem.model), []
    taken = []
    for index, row in enumerate(problem.iq.cpu().numpy()):
        target = None if problem.goal.targets is None else int(problem.goal.targets[index])
        optimiser = shaper_for(model, plan, target)
        assert isinstance(optimiser, Optimiser)
        stream = OverAirStream(optimiser, model, plan, problem.psr_db)
        label, power = int(problem.goal.labels[index]), float(problem.reference[index]) / len(row)
        bursts = [Burst(0, len(row), label, power)] if shares_classes(model, plan) else []
        rows.append(whole(stream, row, bursts))
        taken.append(optimiser.steps_taken)
    iq = torch.from_numpy(np.stack(rows)).to(problem.iq.device)
    steps = torch.tensor(taken, device=iq.device)
    spent = block_power(iq - problem.iq).double() * iq.shape[1]
    return problem.result(iq, mean_logits(model, iq), spent, steps, steps < 0)
