"""Attacks on a stream that must survive a channel: in band, off the link's own channel, within limits."""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.base import Attack, AttackResult, Job, Step, input_gradient, mean_logits
from gr_fhadv.attacks.cells import CellGrid
from gr_fhadv.attacks.limiter import Limits, apply_gains, block_power, measure
from gr_fhadv.attacks.listener import Listeners, evasion
from gr_fhadv.attacks.names import OVER_AIR_PEAK, OVER_AIR_PSR_DB
from gr_fhadv.attacks.scene import Scene, describe_scene
from gr_fhadv.attacks.stream import StreamAttack
from gr_fhadv.errors import require
from gr_fhadv.models.base import Model
from gr_fhadv.waveform.modulation import Samples
from gr_fhadv.waveform.plan import HopPlan
from gr_fhadv.waveform.stream import Burst, SampleBuffer

_MEMORY = 0.7  # weight of earlier listeners in the expected gradient
_ONE_STEP_LISTENERS = 16


class Shaper(Protocol):
    """Chooses a perturbation's cells. `context` is how many windows it must see on either side."""

    name: str
    context: float

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        """complex [frames, width]; the first frames were already sent, as `settled`."""
        ...


class Optimiser:
    """Runs an attack's own step on the cells, with its gradient averaged over imagined listeners."""

    context = 1.0

    def __init__(self, attack: Attack, model: Model, plan: HopPlan, target: int | None) -> None:
        self.name, self._attack = attack.name, attack
        self._listeners = Listeners(model, plan, target, attack.seed)

    def shape(self, scene: Scene, settled: Tensor, limits: Limits) -> Tensor:
        attack, grid = self._attack, limits.grid
        assert attack.air_settings
        rng = np.random.default_rng((attack.seed, scene.first % (1 << 62)))
        unit = scene.rms * math.sqrt(10 ** (limits.psr_db / 10) / (2 * grid.width))
        free = scene.free.float()
        free[: len(settled)] = 0
        fixed = functional.pad(settled, (0, 0, 0, len(free) - len(settled)))
        epsilon, stride = (unit.new_full((1, 1), size) for size in attack.air_settings[1:])
        start = attack.first_delta(stride, 2 * free.numel())
        features = unit.new_zeros(1, 2 * free.numel()) if start is None else start

        def cells(values: Tensor) -> Tensor:
            return fixed + torch.view_as_complex(values.view(*free.shape, 2)) * (unit * free)

        expected, memory = torch.zeros_like(features), dict[str, Tensor]()
        draws = _ONE_STEP_LISTENERS if attack.step_cap == 1 else 1
        taken = 0
        for draw in range(attack.step_cap * draws):
            leaf = features.clone().requires_grad_()
            delta = grid.synthesise(cells(leaf), scene.classes, scene.first)
            gains = limits.gains(measure(delta.detach()), scene.signal, scene.first)
            heard = self._listeners.hear(scene, apply_gains(delta, gains), rng)
            if heard is None:
                continue
            expected.mul_(_MEMORY if draws == 1 else 1).add_(input_gradient(evasion(*heard).sum(), leaf))
            if (draw + 1) % draws == 0:
                features.view(len(gains), -1).mul_(gains[:, None])
                size = stride * min(1, 2 * (1 - taken / attack.step_cap))
                step = Step(taken, features, epsilon, size, *heard, lambda _: expected, expected.clone, memory)
                features = attack.propose(step).clamp_(-epsilon, epsilon)
                taken += 1
        return cells(features)


class OverAirStream(StreamAttack):
    """Cells are chosen a chunk at a time, and leave through the limiter a window later."""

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
        self._shaper, self._peak = shaper, peak
        self._grid = grid = CellGrid(plan, model.device)
        window = max(grid.window_frames, math.ceil(model.window / grid.step))
        self._context = math.ceil(shaper.context * window) + 1
        self._frames = 12 * window
        super().__init__(shaper.name, model, OVER_AIR_PSR_DB if psr_db is None else psr_db)
        self.chunk, self.look_ahead = self._frames * grid.step, self._context * grid.step
        self._hold = grid.window_frames + 2
        self.look_back = (max(self._context, self._hold) + 1) * grid.step
        self.latency_samples = self.chunk + self.look_ahead + self._hold * grid.step
        self._settled = torch.zeros(self._context + 1, grid.width, dtype=torch.complex64, device=model.device)
        self._raw = SampleBuffer()
        self._levels = torch.zeros(2 * self._hold, 4, device=model.device)
        self._sent = 0

    def perturbed(self, start: int, ended: bool) -> Samples:
        grid, context, frames, hold = self._grid, self._context, self._frames, self._hold
        first = start // grid.step - context
        span = first * grid.step, (first + frames + 2 * context) * grid.step
        blocks = torch.from_numpy(self.input.read(*span)).to(self.model.device).view(-1, grid.step)
        known = [b for b in self.bursts.overlapping(*span) if b.start < self.input.stop]
        scene = describe_scene(self.model, grid, blocks, first, known)
        scene.free[(self.input.stop // grid.step) - first :] = False
        scene.open[(self.input.stop // grid.step) - first :] = False
        limits = Limits(grid, self.psr_db, self._peak)
        cells = torch.zeros_like(scene.picture, dtype=torch.complex64)
        if self.enabled and scene.free[context + 1 : -context].any():
            cells = self._shaper.shape(scene, self._settled, limits).detach()
        cells[: context + 1] = self._settled
        self._settled = cells[frames : frames + context + 1]
        own = slice(context, context + frames + 1)
        delta = grid.synthesise(cells[own], scene.classes[own], first + context)
        self._raw.append(delta.flatten().cpu().numpy())
        fresh = torch.cat([measure(delta), scene.signal[context:-context]], 1)
        self._levels = torch.cat([self._levels[-2 * hold :], fresh])
        oldest = first + context - 2 * hold
        gains = limits.gains(self._levels[:, :2], self._levels[:, 2:], oldest)
        begin, end = self._sent, first + context + frames - (0 if ended else hold)
        raw = torch.from_numpy(self._raw.read(begin * grid.step, end * grid.step)).view(-1, grid.step)
        limited = apply_gains(raw, gains[begin - oldest : end - oldest + 1].cpu()).flatten().numpy()
        self._raw.drop_before(end * grid.step)
        self._sent = end
        clean = self.input.read(begin * grid.step, min(end * grid.step, self.input.stop))
        self.tally.energy += float((fresh[:, 0] * gains[2 * hold + 1 :] * gains[2 * hold : -1]).sum()) * grid.step
        self.tally.reference += float(fresh[:, 2].sum()) * grid.step
        self.tally.power_known |= any(burst.power for burst in known)
        samples: Samples = limited[: len(clean)]
        samples += clean
        return samples


def attack_rows(attack: Attack, job: Job) -> AttackResult:
    """An over-the-air attack on rows, each taken as one whole burst. Success is judged without a channel."""
    require(job.mask is None, "over the air there is no mask; silent samples stay silent by themselves")
    model, plan, rows = job.model, job.model.plan or HopPlan(), []
    for index, row in enumerate(job.iq.cpu().numpy()):
        target = None if job.goal.targets is None else int(job.goal.targets[index])
        stream = OverAirStream(Optimiser(attack, model, plan, target), model, plan, attack.psr_db)
        label, power = int(job.goal.labels[index]), float(job.reference[index]) / len(row)
        bursts = [Burst(0, len(row), label, power)] if len(model.labels) == len(plan.classes) else []
        rows.append(np.concatenate([stream.process(row, bursts), stream.flush()]))
    iq = torch.from_numpy(np.stack(rows)).to(job.iq.device)
    steps = torch.full_like(job.goal.labels, attack.step_cap)
    spent = block_power(iq - job.iq).double() * iq.shape[1]
    return job.result(iq, mean_logits(model, iq), spent, steps, steps < 0)
