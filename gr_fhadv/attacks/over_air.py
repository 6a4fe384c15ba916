"""Attacks on a stream that must survive a channel: in band, sparing the link, within limits."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.base import Attack, AttackResult, Job, Step, input_gradient, mean_logits, net_of_power
from gr_fhadv.attacks.cells import CellGrid
from gr_fhadv.attacks.limiter import Limits, block_power
from gr_fhadv.attacks.listener import Listeners, evasion
from gr_fhadv.attacks.names import DEFAULT_PSR_DB, OVER_AIR_PEAK
from gr_fhadv.attacks.scene import OWN_CHANNEL_LIMIT, Scene, describe_scene
from gr_fhadv.attacks.stream import StreamAttack
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model, shares_classes
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst

_MEMORY = 0.85  # weight of earlier listeners in the expected gradient
_ONE_STEP_LISTENERS = 16
_MOST_GROWTH = 2.0  # of a window's amplitude in one step
_CHUNK_WINDOWS = 12


class Shaper(Protocol):
    """Chooses a perturbation's cells. `context` is how many windows it must see on either side."""

    name: str
    context: int

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        """complex [frames, width]; the first frames were already sent, as `settled`."""
        ...


class Optimiser:
    """Runs an attack's own step on the cells, with its gradient averaged over imagined listeners.

    Each window is a row of features that is kept at full power, so a step can only move power about.
    """

    context = 1

    def __init__(self, attack: Attack, model: Model, plan: HopPlan, target: int | None) -> None:
        self.name, self._attack = attack.name, attack
        self._listeners = Listeners(model, plan, target, attack.seed)

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        attack = self._attack
        assert attack.air_settings
        rng = np.random.default_rng((attack.seed, scene.first % (1 << 62)))
        space = _Space(scene, settled, limits)
        epsilon, stride = (torch.full_like(space.bound[:, :1], size) for size in attack.air_settings[1:])
        bound = torch.minimum(space.bound, epsilon)
        features = self._best_start(space, rng)
        if (start := attack.first_delta(stride, features.shape[1])) is not None:
            features = torch.clamp(features + start, -bound, bound)
        expected, memory = torch.zeros_like(features), dict[str, Tensor]()
        draws = _ONE_STEP_LISTENERS if attack.step_cap == 1 else 1
        taken = 0
        for draw in range(attack.step_cap * draws):
            leaf = features.clone().requires_grad_()
            delta = space.samples(leaf)
            if (heard := self._listeners.hear(scene, delta, rng)) is None:
                continue
            gradient = input_gradient(evasion(heard.logits, heard.goal).sum(), leaf)
            expected.mul_(_MEMORY if draws == 1 else 1).add_(gradient)
            if (draw + 1) % draws == 0:
                space.fit(features, delta.detach())
                slope = net_of_power(expected.clone(), features, 1.0)
                size = stride * (1 - taken / attack.step_cap)
                step = Step(taken, features, epsilon, size, heard.logits, heard.goal, slope.mul, _giving(slope), memory)
                features = torch.clamp(attack.propose(step), -bound, bound)
                taken += 1
        return space.cells(torch.clamp(space.fit(features, space.samples(features)), -bound, bound))

    def _best_start(self, space: "_Space", rng: np.random.Generator) -> Tensor:
        """For each class, nothing or longer hops, whichever listeners find more misleading.

        A network's gradient is often dead in empty cells, so steps alone would not find the second.
        """
        scene, longer = space.scene, space.longer_hops()
        gain = torch.zeros(int(scene.labels.max()) + 2, device=longer.device)
        with torch.no_grad():
            for seed in rng.integers(1 << 32, size=3):
                for sign, features in ((1, longer), (-1, 0 * longer)):
                    if heard := self._listeners.hear(scene, space.samples(features), np.random.default_rng(seed)):
                        gain.index_add_(0, heard.goal.labels, sign * (heard.goal.margin(heard.logits) - sign / 2))
        return (longer.view(len(scene.blocks), -1) * (gain[scene.labels] > 0)[:, None]).view(longer.shape)


def _giving(slope: Tensor) -> Callable[[float], Tensor]:
    return lambda dither: slope


class _Space:
    """A scene's cells as real features [windows, features], in units that fill the budget at an RMS of 1."""

    def __init__(self, scene: Scene, settled: Tensor, limits: Limits) -> None:
        self.scene, self._limits = scene, limits
        size = math.sqrt(10 ** (limits.psr_db / 10) / (2 * limits.grid.width))
        self._unit = scene.open * scene.rms * size
        self._unit[: len(settled)] = 0
        self._fixed = functional.pad(settled, (0, 0, 0, len(self._unit) - len(settled)))
        bound = torch.where(self._unit > 0, torch.where(scene.own, OWN_CHANNEL_LIMIT / size, math.inf), 0)
        self.bound = self._rows(bound, bound)

    def _rows(self, real: Tensor, imaginary: Tensor) -> Tensor:
        windows = len(self.scene.blocks) // self._limits.grid.window_frames
        return torch.stack([real[:-1], imaginary[:-1]], 2).view(windows, -1)

    def cells(self, features: Tensor) -> Tensor:
        values = torch.view_as_complex(features.view(len(self.scene.blocks), -1, 2))
        return self._fixed + functional.pad(values, (0, 0, 0, 1)) * self._unit

    def samples(self, features: Tensor) -> Tensor:
        return self._limits.grid.synthesise(self.cells(features), self.scene.classes, self.scene.first)

    def fit(self, features: Tensor, delta: Tensor) -> Tensor:
        """Scale `features`, whose samples are `delta`, in place toward the limits."""
        features.view(len(delta), -1).mul_(self._limits.gains(delta, self.scene.signal, _MOST_GROWTH)[:-1, None])
        return features

    def longer_hops(self) -> Tensor:
        """Faint tones that begin each hop early and end it late."""
        reach = max(self._limits.grid.window_frames // 8, 1)
        near = functional.max_pool1d(self.scene.own.T[None].float(), 2 * reach + 1, 1, reach)[0].T
        tones = near * self.scene.free * (self._unit > 0) * math.sqrt(2 * self._limits.grid.width)
        features = self._rows(tones, 0 * tones)
        return self.fit(features, self.samples(features))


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
        super().__init__(shaper.name, model, DEFAULT_PSR_DB if psr_db is None else psr_db)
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


def attack_rows(attack: Attack, job: Job) -> AttackResult:
    """An over-the-air attack on rows, each taken as one whole burst. Success is judged without a channel."""
    require(job.mask is None, "over the air there is no mask; silent samples stay silent by themselves")
    model, plan, rows = job.model, job.model.plan or HopPlan(), []
    for index, row in enumerate(job.iq.cpu().numpy()):
        target = None if job.goal.targets is None else int(job.goal.targets[index])
        stream = OverAirStream(Optimiser(attack, model, plan, target), model, plan, attack.psr_db)
        label, power = int(job.goal.labels[index]), float(job.reference[index]) / len(row)
        bursts = [Burst(0, len(row), label, power)] if shares_classes(model, plan) else []
        rows.append(np.concatenate([stream.process(row, bursts), stream.flush()]))
    iq = torch.from_numpy(np.stack(rows)).to(job.iq.device)
    steps = torch.full_like(job.goal.labels, attack.step_cap)
    spent = block_power(iq - job.iq).double() * iq.shape[1]
    return job.result(iq, mean_logits(model, iq), spent, steps, steps < 0)
